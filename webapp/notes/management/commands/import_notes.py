import json
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from ml.commands.console import add_date_order
from ml.corpus.codes import read_codes
from ml.corpus.notes import read_notes
from ml.corpus.tables import Rejected
from webapp.accounts.actions import create_project
from webapp.accounts.models import Project
from webapp.commands import ChartsiftCommand
from webapp.jobs import actions as jobs
from webapp.jobs.models import Status
from webapp.jobs.runner import run_job
from webapp.notes.actions.importing import create_import


class Command(ChartsiftCommand):
    help = "Imports notes and their codes, creating the project if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", type=Path, nargs="*", metavar="FILE")
        parser.add_argument("--project", required=True, metavar="NAME")
        parser.add_argument("--codes", type=Path, metavar="FILE")
        parser.add_argument("--system", default="", help="the code set of code rows that name none")
        add_date_order(parser)

    def handle(self, *args: Any, files: list[Path], codes: Path | None, **options: Any) -> None:
        if not (files or codes):
            raise CommandError("Give a notes file, --codes FILE or both.")
        name = options["project"].strip()
        if not (project := Project.objects.filter(name__iexact=name).first()):
            # A file that cannot be read must not leave an empty project behind.
            for path in files:
                next(read_notes(path, options["date_order"]), None)
            if codes:
                next(read_codes(codes), None)
            project = create_project(None, name)
        source = create_import(None, project, files, codes, date_order=options["date_order"], system=options["system"])
        try:
            run_job(source.job_id)
        except KeyboardInterrupt:
            jobs.cancel(None, source.job)
        source.refresh_from_db()
        if source.job.status != Status.DONE:
            raise CommandError(source.job.message)
        for row in source.rejected_rows.iterator():
            self.stderr.write(str(Rejected(row.file, row.row, row.reason)))
        self.stdout.write(json.dumps(source.counts()))
        if source.rejected:
            raise SystemExit(1)
