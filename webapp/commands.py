"""The base class of Chartsift's commands, and the checks that this release can open a database."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, Error, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from ml.errors import InputError
from webapp import outages
from webapp.priority import give_way_to_pages


class ChartsiftCommand(BaseCommand):
    """A command that first migrates the database if need be, and reports bad input or an outage in one line."""

    requires_system_checks = ()
    # A command that may run for long beside the web server sets this, and then gets the CPU time that pages leave.
    is_background_work = False

    def execute(self, *args: Any, **options: Any) -> str | None:
        """Prepare the database and run the command. Raise a fault as a `CommandError`, which prints no traceback."""
        if self.is_background_work:
            give_way_to_pages()
        try:
            self.prepare_database()
            return super().execute(*args, **options)
        except InputError as error:
            raise CommandError(str(error)) from None
        except (Error, OSError) as error:
            # The database's own message can quote a note, so it is left out. Only an `OSError` has a `strerror`.
            reason = outages.reason_for(error) or getattr(error, "strerror", None) or type(error).__name__
            raise CommandError(f"It could not be finished. {reason}") from None

    def prepare_database(self) -> None:
        """Run any migrations that the database lacks. The lock keeps two commands from doing so at once."""
        with FileLock(settings.HOME / "migrate.lock"):
            executor = open_database()
            latest_of_each_app = executor.loader.graph.leaf_nodes()
            pending_migrations = executor.migration_plan(latest_of_each_app)
            if pending_migrations:
                call_command("migrate", verbosity=0, interactive=False)


def open_database() -> MigrationExecutor:
    """Check that this release can use the database, and return Django's runner of migrations for it."""
    # SQLite 3.35 added the RETURNING clause, which `bulk.insert` uses.
    if connection.vendor == "sqlite" and sqlite3.sqlite_version_info < (3, 35):
        raise InputError(f"This Python has SQLite {sqlite3.sqlite_version}. Use 3.35 or later, or PostgreSQL.")
    try:
        executor = MigrationExecutor(connection)
    except DatabaseError as error:
        raise InputError(f"The database cannot be opened: {error}") from None
    require_known_migrations(executor, executor.loader.applied_migrations, subject="This database")
    return executor


def require_known_migrations(executor: MigrationExecutor, applied: Iterable[tuple[str, str]], subject: str) -> None:
    """Refuse a database or backup that has had a migration which this release lacks, as a newer release made it.

    `applied` has the (app, name) of each migration that it has had. `subject` is what the message calls it.
    """
    shipped = executor.loader.disk_migrations
    # A database still lists the old migrations that a shipped one has replaced, though their files may be gone.
    squashed_away = {replaced for migration in shipped.values() for replaced in migration.replaces}
    unknown = set(applied) - set(shipped) - squashed_away
    if unknown:
        app, name = min(unknown)
        raise InputError(f"{subject} was made by a newer Chartsift (it has {app}.{name}). Upgrade to open it.")
