"""The `worker` command, which runs Celery's worker for one queue of jobs."""

import os
import sys
import threading
import warnings
from argparse import SUPPRESS
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.core.management import CommandParser
from kombu.transport import sqlalchemy

from webapp.commands import ChartsiftCommand
from webapp.jobs import heartbeat, leftovers
from webapp.jobs.tasks import app


class Command(ChartsiftCommand):
    help = "Runs the jobs of one queue. `serve` starts one worker for each queue by itself."
    is_background_work = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queue", choices=settings.QUEUES)
        parser.add_argument("--until-stdin-closes", action="store_true", help=SUPPRESS)

    def handle(self, *args: Any, queue: str, until_stdin_closes: bool, **options: Any) -> None:
        """Run the queue's jobs until stopped. `serve` passes `until_stdin_closes`, so its workers end with it."""
        if until_stdin_closes:
            threading.Thread(target=_exit_with_parent, daemon=True).start()
        # This thread keeps recording in the database that the worker is alive.
        threading.Thread(target=heartbeat.beat, args=[queue], daemon=True).start()
        # torch's threads otherwise spin while they wait, which is slower than one thread once the cores are shared.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        # Celery would run Django's checks, which import every page and so take a second that a worker has no use for.
        os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
        # The SQLite broker is polled this often, in seconds. Its transport crashes if this is passed as an option.
        sqlalchemy.Transport.polling_interval = 0.2
        # Any receiver of this signal stops Celery from replacing our logging, which keeps note text out of the log.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        # Temporary files can hold note text, so they go in a folder that is removed even if this worker is killed.
        signals.task_prerun.connect(lambda **_: leftovers.use_own_temporary_folder(), weak=False)
        # Celery's advice about running as root names an option that this command lacks.
        warnings.simplefilter("ignore", SecurityWarning)
        # The solo pool runs each job in this process, since CUDA fails after a fork. The other flags turn off
        # Celery's own messages between workers.
        flags = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
        app.worker_main(["--quiet", "worker", f"--queues={queue}", f"--hostname={queue}@%h", *flags])


def _exit_with_parent() -> None:
    """Wait until standard input closes, as it does when the parent process ends, and then end this process."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
