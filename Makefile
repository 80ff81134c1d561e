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

# mypy loads the settings, which create the folder that CHARTSIFT_HOME names.
check: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	CHARTSIFT_HOME=.mypy_cache/home .venv/bin/mypy
	.venv/bin/lint-imports
