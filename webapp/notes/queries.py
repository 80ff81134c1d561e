from collections import defaultdict
from collections.abc import Iterator

from django.db.models import QuerySet

from ml.terminology.codes import Code
from ml.terminology.patterns import CodePatterns
from webapp.notes.models import AssignedCode, Note, NoteQuerySet

_CHUNK = 500


def codes_by_encounter(project_id: int) -> dict[int, set[Code]]:
    codes = defaultdict(set)
    rows = AssignedCode.objects.filter(encounter__project=project_id).values_list("encounter", "system", "code")
    for encounter_id, system, code in rows.iterator():
        codes[encounter_id].add(Code(system, code))
    return codes


def coded_notes(project_id: int) -> NoteQuerySet:
    assigned = AssignedCode.objects.filter(encounter__project=project_id)
    return Note.objects.current(project_id).filter(encounter__in=assigned.values("encounter"))


def notes_coded_as(project_id: int, patterns: CodePatterns) -> QuerySet[Note]:
    assigned = AssignedCode.objects.filter(encounter__project=project_id)
    matching = defaultdict(list)
    for system, code in assigned.values_list("system", "code").distinct():
        if patterns.match(Code(system, code)):
            matching[system].append(code)
    hits = assigned.none()
    for system, codes in matching.items():
        hits |= assigned.filter(system=system, code__in=codes)
    return Note.objects.current(project_id).filter(encounter__in=hits.values("encounter"))


def in_chunks(notes: QuerySet[Note]) -> Iterator[list[Note]]:
    """By id, with no cursor left open, so that the caller can write between chunks."""
    last = 0
    while chunk := list(notes.filter(pk__gt=last).order_by("pk")[:_CHUNK]):
        yield chunk
        last = chunk[-1].pk
