"""The command that prints a project's notes as CSV or JSON Lines."""

from typing import Any

from django.core.management import CommandError, CommandParser

from ml.corpus.writing import FORMATS
from webapp.accounts.models import Project
from webapp.commands import ChartsiftCommand
from webapp.notes.exports import export_all_notes


class Command(ChartsiftCommand):
    help = "Prints a project's current notes."
    is_background_work = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", required=True, metavar="NAME")
        parser.add_argument("--format", choices=FORMATS, default="jsonl")

    def handle(self, *args: Any, **options: Any) -> None:
        """Print the notes of the project that `--project` names, in any case of letters."""
        project = Project.objects.filter(name__iexact=options["project"].strip()).first()
        if project is None:
            raise CommandError(f"There is no project named “{options['project']}”.")
        try:
            for line in export_all_notes(user=None, project=project, format=options["format"]):
                self.stdout.write(line, ending="")
        except BrokenPipeError:
            # The reader, such as `head`, has stopped reading. That needs no traceback.
            raise SystemExit(1) from None
