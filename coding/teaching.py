"""What a project has for a model to learn from, read from the database a little at a time."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from coding import queries
from ml.corpus.encounters import CodedText, join, marked_words
from ml.terminology.codes import Code
from webapp.notes.models import Evidence, Note
from webapp.notes.queries import codes_by_encounter

MOST_UNCODED = 20_000
_AT_ONCE = 200


def coded_encounters(project_id: int) -> Iterator[CodedText]:
    codes = queries.coders_codes(project_id) | codes_by_encounter(project_id)
    encounters = sorted(codes)
    for first in range(0, len(encounters), _AT_ONCE):
        some = Note.objects.current(project_id).filter(encounter__in=encounters[first : first + _AT_ONCE])
        evidence = defaultdict(list)
        for each in Evidence.objects.filter(note__in=some):
            evidence[each.note_id].append((Code(each.system, each.code), each.spans))
        ordered = sorted(some.with_people().in_date_order(), key=lambda note: note.encounter_id)
        for encounter, group in groupby(ordered, key=lambda note: note.encounter_id):
            notes, own = list(group), frozenset(codes[encounter])
            marked = ((c, marked_words(n.text, spans)) for n in notes for c, spans in evidence[n.pk] if c in own)
            yield CodedText(notes[0].patient.identifier, join(note.text for note in notes), own, frozenset(marked))


def uncoded_notes(project_id: int) -> Iterator[CodedText]:
    """The newest, for the word vectors."""
    others = Note.objects.current(project_id).exclude(pk__in=queries.teaching_notes(project_id))
    texts = others.order_by("-pk").values_list("text", flat=True)[:MOST_UNCODED]
    return (CodedText("", text, frozenset()) for text in texts.iterator(_AT_ONCE))
