"""The real `chartsift` command, with a home and a database of its own."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from django.db import connection

from tests.support import ROOT

CHARTSIFT = [sys.executable, str(ROOT / "manage.py")]


@contextmanager
def installation(home, like=None):
    """The environment of an empty install, or of a copy of another. It uses PostgreSQL and Redis if the tests do."""
    env = {**os.environ, "CHARTSIFT_HOME": str(home)}
    # Only the tests' own process needs this, and `check --deploy` objects to it.
    env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)
    if env.get("BROKER_URL", "").startswith("redis"):
        # Each test process, from "gw0" up, has a Redis database of its own, or its workers would take others' messages.
        process = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
        env["BROKER_URL"] = urlsplit(env["BROKER_URL"])._replace(path=f"/{process}").geturl()
    if like:
        shutil.copytree(like["CHARTSIFT_HOME"], home)
    if not (url := env.get("DATABASE_URL")):
        yield env
        return
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        template = urlsplit(like["DATABASE_URL"]).path[1:] if like else "template1"
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield env | {"DATABASE_URL": urlsplit(url)._replace(path=f"/{name}").geturl()}
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def connected_to(env):
    """Has this process, and the threads that it starts, use that install's database."""
    if env.get("DATABASE_URL"):
        url = urlsplit(env["DATABASE_URL"])
        place = {"NAME": url.path[1:], "USER": url.username or "", "HOST": url.hostname or "", "PORT": url.port or ""}
    else:
        place = {"NAME": Path(env["CHARTSIFT_HOME"], "chartsift.sqlite3")}
    earlier_place = dict(connection.settings_dict)
    connection.close()
    connection.settings_dict.update(place)
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict.update(earlier_place)


@contextmanager
def serving(env, *options, command=CHARTSIFT, is_new=True):
    """Yields the server's process, its address, and its setup link if the site is new and so has one."""
    with subprocess.Popen(
        [*command, "serve", "--port", "0", *options],
        env=env,
        cwd=Path(env["CHARTSIFT_HOME"]).parent,
        stdout=subprocess.PIPE,
        text=True,
        # Linux shares the cores out by session, so this keeps the other tests from crowding out its workers.
        start_new_session=True,
    ) as server:
        try:
            address = _wait_for_line(server, r"running at (http\S+)/ ")
            yield server, address, _wait_for_line(server, r"(http\S+/setup/\S+)") if is_new else None
        finally:
            server.terminate()


def _wait_for_line(server, pattern):
    return next(found[1] for line in server.stdout if (found := re.search(pattern, line)))
