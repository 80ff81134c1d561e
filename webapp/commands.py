from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from ml.errors import InputError


class ChartsiftCommand(BaseCommand):
    """Migrates the database first if need be, and reports bad input in one line."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            _migrate()
            return super().execute(*args, **options)
        except InputError as error:
            raise CommandError(str(error)) from None


def _migrate() -> None:
    with FileLock(settings.HOME / "migrate.lock"):
        try:
            executor = MigrationExecutor(connection)
        except OperationalError as error:
            raise InputError(f"The database cannot be opened: {error}") from None
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)
