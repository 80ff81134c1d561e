from collections.abc import Iterator
from typing import Any

from ml.corpus import writing
from ml.corpus.notes import COLUMNS
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import require
from webapp.audit.actions import record
from webapp.notes.models import Note
from webapp.notes.queries import in_chunks


def note_lines(user: User | None, project: Project, format: str) -> Iterator[str]:
    require(user, project.pk, Role.LEAD)
    return writing.lines(_rows(user, project), COLUMNS, format)


def _rows(user: User | None, project: Project) -> Iterator[dict[str, Any]]:
    for notes in in_chunks(Note.objects.current(project.pk).with_people()):
        record("note.export", user, project.pk, *notes)
        yield from (note.as_record().as_dict() for note in notes)
