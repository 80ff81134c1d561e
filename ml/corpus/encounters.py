"""An encounter's notes as one text, since codes belong to the encounter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from ml.corpus.codes import CodeRecord
from ml.corpus.notes import NoteRecord
from ml.errors import InputError
from ml.terminology.codes import Code
from ml.text.tokens import Span

_BETWEEN_NOTES = "\n\n"


@dataclass(frozen=True)
class CodedText:
    patient_id: str
    text: str
    codes: frozenset[Code]
    evidence: frozenset[tuple[Code, str]] = frozenset()  # the words that a coder marked for a code


def join(texts: Iterable[str]) -> str:
    return _BETWEEN_NOTES.join(texts)


def marked_words(text: str, spans: Iterable[Sequence[int]]) -> str:
    return " ".join(text[start:end] for start, end in spans)


def locate(span: Span, texts: Sequence[str]) -> list[tuple[int, Span]]:
    """Where a span of the joined text lies in each of the texts, by their index."""
    parts, offset = [], 0
    for index, text in enumerate(texts):
        start, end = max(span.start - offset, 0), min(span.end - offset, len(text))
        if start < end:
            parts.append((index, Span(start, end)))
        offset += len(text) + len(_BETWEEN_NOTES)
    return parts


def coded_encounters(
    notes: Sequence[NoteRecord], records: Iterable[CodeRecord], evidence: Iterable[CodeRecord] = ()
) -> list[CodedText]:
    """The encounters that have a code, each with its notes in date order."""
    encounter_of = {note.note_id: note.encounter_id for note in notes}
    texts = {note.note_id: note.text for note in notes}
    codes, marked = defaultdict(set), defaultdict(set)
    records = list(records)
    for record in records:
        codes[encounter_of.get(record.note_id, record.encounter_id)].add(record.code)
    for record in (record for record in [*records, *evidence] if record.spans and record.note_id in texts):
        text, encounter = texts[record.note_id], encounter_of[record.note_id]
        if fault := record.overruns(len(text)):
            raise InputError(str(fault))
        if record.code in codes.get(encounter, ()):
            marked[encounter].add((record.code, marked_words(text, record.spans)))
    grouped = defaultdict(list)
    for note in sorted(dict.fromkeys(notes), key=lambda note: note.date or date.max):
        grouped[note.encounter_id].append(note)
    return [
        CodedText(
            group[0].patient_id,
            join(note.text for note in group),
            frozenset(codes[encounter]),
            frozenset(marked[encounter]),
        )
        for encounter, group in grouped.items()
        if encounter in codes
    ]
