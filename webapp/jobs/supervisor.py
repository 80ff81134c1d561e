"""Keeping one worker running for each queue, and doing the site's chores.

A chore is a function that the settings' CHORES lists, such as the one that takes jobs back from dead workers.
"""

import logging
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error, close_old_connections
from django.utils.module_loading import import_string

from webapp.jobs import health, heartbeat, leftovers

_SECONDS_BETWEEN_CHECKS = 3
log = logging.getLogger(__name__)


@contextmanager
def workers_running(queues: Iterable[str]) -> Iterator[None]:
    """Run a worker for each of these queues during the block, and restart any that stops."""
    # The check also makes the SQLite broker's tables, before the workers can collide by each making them.
    if not health.broker_answers():
        log.warning("The broker cannot be reached. Jobs wait until it can.")
    workers = {queue: _start_worker(queue) for queue in queues}
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=[workers, stop], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join(timeout=5)
        # A job goes on from its last saved progress, so the workers need no time to finish.
        for worker in workers.values():
            worker.kill()
            worker.wait()
        leftovers.remove_folders_of_stopped_workers()
        # This takes the workers off the status page. If the database is down, their rows expire by themselves.
        with suppress(Error):
            for worker in workers.values():
                heartbeat.forget(worker.pid)


def _start_worker(queue: str) -> subprocess.Popen[bytes]:
    # The pipe closes when this process ends, however it ends, and the worker then leaves too.
    command = [sys.executable, "-m", "webapp", "worker", queue, "--until-stdin-closes"]
    # Its own process group keeps Ctrl-C from it. In a session of its own, Linux would ignore its low priority.
    return subprocess.Popen(command, stdin=subprocess.PIPE, cwd=settings.PACKAGE.parent, process_group=0)


def _watch(workers: dict[str, subprocess.Popen[bytes]], stop: threading.Event) -> None:
    """Every few seconds until `stop` is set, replace the workers that have died and do the chores.

    `workers` has each queue's process by the queue's name, and is changed in place.
    """
    while not stop.wait(_SECONDS_BETWEEN_CHECKS):
        with _errors_logged("Restarting a worker"):
            close_old_connections()
            for queue, worker in workers.items():
                if worker.poll() is not None:
                    log.warning("The %s worker stopped, and is being started again.", queue)
                    workers[queue] = _start_worker(queue)
                    # This deletes the dead worker's row, which would count it as alive for a while yet.
                    heartbeat.forget(worker.pid)
        for chore_path in settings.CHORES:
            with _errors_logged(chore_path):
                do_chore = import_string(chore_path)
                do_chore()


@contextmanager
def _errors_logged(activity: str) -> Iterator[None]:
    """Log an error in the block, and go on."""
    try:
        yield
    except Exception:
        log.exception("%s failed.", activity)
