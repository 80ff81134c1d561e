"""The `backup` command."""

from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from webapp.commands import ChartsiftCommand
from webapp.portal.backup.archive import back_up


class Command(ChartsiftCommand):
    help = "Writes the whole site, models included, to one file. People can go on working meanwhile."
    is_background_work = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        missing_models = back_up(file)
        for model in missing_models:
            self.stderr.write(f"The folder of {model} is missing, and so is not in the backup.")
        self.stdout.write(f"Backed up to {file}. It holds patient data, and is not encrypted.")
