PYTHON ?= python3

.PHONY: install run test check

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --editable '.[dev]'
	touch $@

run: install
	.venv/bin/chartsift serve --demo

test: install
	.venv/bin/pytest

# Loading the settings creates the folder that CHARTSIFT_HOME names.
check: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	CHARTSIFT_HOME=.mypy_cache/home .venv/bin/mypy
	CHARTSIFT_HOME=.mypy_cache/home .venv/bin/chartsift makemigrations --check --dry-run
	.venv/bin/lint-imports --no-logo
