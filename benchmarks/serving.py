"""A real server with its workers, on a new SQLite site that this process shares."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import django

MANAGE = Path(__file__).parent.parent / "manage.py"


@contextmanager
def new_site() -> Iterator[tuple[Path, int]]:
    """Yields the site's home, and the server's process id."""
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(CHARTSIFT_HOME=home, DATABASE_URL="", BROKER_URL="", DJANGO_SETTINGS_MODULE="webapp.settings")
        with subprocess.Popen([sys.executable, MANAGE, "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                django.setup()
                yield Path(home), server.pid
            finally:
                server.terminate()


def wait_until(done, pause: float) -> float:
    began = time.perf_counter()
    while not done():
        time.sleep(pause)
    return time.perf_counter() - began
