"""Running sites in processes of their own, so that two checkouts or two sizes can be measured in turn.

Each gets a new SQLite database, or a new one on the PostgreSQL server that DATABASE_URL names.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg

HERE = Path(__file__).resolve().parent
THIS_CHECKOUT = HERE.parent


class MeasuredSite:
    """A process that runs one checkout's site. The script that it runs has what it can be asked."""

    def __init__(self, process: subprocess.Popen) -> None:
        self._process = process

    def ask(self, name: str, *arguments: object) -> dict:
        print(json.dumps([name, *arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def new_database() -> Iterator[str]:
    """Yield the address of an empty database on the PostgreSQL server, or "" for SQLite."""
    server = os.environ.get("DATABASE_URL", "")
    if not server:
        yield ""
        return
    name = f"benchmark_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def site_of(checkout: Path, data: Path, script: str = "desks_site.py") -> Iterator[MeasuredSite]:
    with tempfile.TemporaryDirectory() as home, new_database() as database:
        variables = {"CHARTSIFT_HOME": home, "DATABASE_URL": database, "BROKER_URL": "", "PYTHONPATH": str(checkout)}
        command = [sys.executable, "-B", HERE / script, data]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=os.environ | variables, text=True, **pipes) as process:
            yield MeasuredSite(process)


def means_of(costs: list[dict]) -> dict[str, float]:
    return {name: round(statistics.mean(cost[name] for cost in costs), 1) for name in costs[0]}


def ratios_of(costs: dict[str, float], others: dict[str, float]) -> dict[str, float]:
    return {name: round(costs[name] / others[name], 2) for name in costs if others.get(name)}
