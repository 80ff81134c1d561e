"""A notes file and a codes file, put together as coded encounters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain

from ml.corpus.codes import CodeRecord
from ml.corpus.encounters import CodedText, join, marked_words
from ml.corpus.notes import NoteRecord
from ml.corpus.spool import Spool
from ml.errors import InputError
from ml.terminology.codes import Code


def coded_encounters(
    notes: Iterable[NoteRecord], records: Iterable[CodeRecord], evidence: Iterable[CodeRecord] = ()
) -> Spool:
    """The encounters that have a code, each with its notes in date order. No text stays in memory."""
    places: dict[str, tuple[str, int]] = {}  # each note's encounter, and its row in the spool
    dated = defaultdict(list)

    def distinct() -> Iterator[CodedText]:
        for note in (note for note in notes if note.note_id not in places):
            dated[note.encounter_id].append((note.date or date.max, len(places)))
            places[note.note_id] = note.encounter_id, len(places)
            yield CodedText(note.patient_id, note.text, frozenset())

    texts, codes, with_spans = Spool.of(distinct()), defaultdict(list), []
    # Millions of rows share a few thousand codes.
    shared: dict[Code, Code] = {}
    for record in records:
        encounter = places[record.note_id][0] if record.note_id in places else record.encounter_id
        codes[encounter].append(shared.setdefault(record.code, record.code))
        with_spans += [record] * bool(record.spans)
    marked = defaultdict(set)
    for record in (each for each in chain(with_spans, evidence) if each.spans and each.note_id in places):
        encounter, row = places[record.note_id]
        if fault := record.overruns(len(texts[row].text)):
            raise InputError(str(fault))
        if record.code in codes.get(encounter, ()):
            marked[encounter].add((record.code, marked_words(texts[row].text, record.spans)))

    def joined(encounter: str) -> CodedText:
        own = [texts[row] for _, row in sorted(dated[encounter])]
        text = join(note.text for note in own)
        return CodedText(own[0].patient_id, text, frozenset(codes[encounter]), frozenset(marked.get(encounter, ())))

    return Spool.of(joined(encounter) for encounter in dated if encounter in codes)
