from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from django.db.models import QuerySet

from ml.corpus.notes import NoteRecord
from ml.terminology.codes import Code
from ml.terminology.patterns import CodePatterns
from webapp.notes.models import AssignedCode, Note, NoteQuerySet

_CHUNK = 500


def codes_by_encounter(project_id: int) -> dict[int, set[Code]]:
    # Millions of rows share a few thousand codes.
    codes, code_of = defaultdict(set), cache(Code)
    rows = AssignedCode.objects.filter(encounter__project=project_id).values_list("encounter", "system", "code")
    for encounter_id, system, code in rows.iterator():
        codes[encounter_id].add(code_of(system, code))
    return codes


def coded_notes(project_id: int) -> NoteQuerySet:
    assigned = AssignedCode.objects.filter(encounter__project=project_id)
    return Note.objects.current(project_id).filter(encounter__in=assigned.values("encounter"))


def notes_coded_as(project_id: int, patterns: CodePatterns) -> QuerySet[Note]:
    return _notes_with(project_id, filter(patterns.match, _codes_in(project_id)))


def count_coded(project_id: int, patterns: Mapping[str, CodePatterns]) -> dict[str, int]:
    codes = _codes_in(project_id)
    return {name: _notes_with(project_id, filter(each.match, codes)).count() for name, each in patterns.items()}


def _codes_in(project_id: int) -> list[Code]:
    assigned = AssignedCode.objects.filter(encounter__project=project_id)
    return [Code(*row) for row in assigned.values_list("system", "code").distinct()]


def _notes_with(project_id: int, codes: Iterable[Code]) -> QuerySet[Note]:
    by_system = defaultdict(list)
    for system, code in codes:
        by_system[system].append(code)
    hits = AssignedCode.objects.none()
    for system, own in by_system.items():
        hits |= AssignedCode.objects.filter(system=system, code__in=own)
    return Note.objects.current(project_id).filter(encounter__in=hits.values("encounter"))


def records(ids: Sequence[int]) -> list[NoteRecord]:
    """In the order given."""
    found: dict[int, NoteRecord] = {}
    for first in range(0, len(ids), _CHUNK):
        found |= {n.pk: n.as_record() for n in Note.objects.with_people().filter(pk__in=ids[first : first + _CHUNK])}
    return [found[pk] for pk in ids]


def in_chunks(notes: QuerySet[Note]) -> Iterator[list[Note]]:
    """By id, with no cursor left open, so that the caller can write between chunks."""
    last = 0
    while chunk := list(notes.filter(pk__gt=last).order_by("pk")[:_CHUNK]):
        yield chunk
        last = chunk[-1].pk
