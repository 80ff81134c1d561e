"""Codes files: which codes were assigned to which note or encounter."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ml.corpus import fields, notes
from ml.corpus.fields import FieldError
from ml.corpus.tables import Columns, Rejected, Row, read_table
from ml.errors import InputError
from ml.terminology.codes import OTHER, Code, normalise, possible_systems, system_name
from ml.text.tokens import Span

MAX_CODE_LENGTH = 40
COLUMNS: Columns = {
    "note_id": [alias for alias in notes.COLUMNS["note_id"] if alias not in ("row_id", "id")],
    "encounter_id": notes.COLUMNS["encounter_id"],
    # A bare "id" may be the row's own number, so it counts only when nothing else names the note.
    "id": [],
    "system": ["code_system", "code_set", "code_type", "vocabulary", "icd_version"],
    "spans": ["span", "offsets"],
    "code": ["icd_code", "diagnosis_code", "dx_code", "icd10_code", "icd9_code", "icd10", "icd9", "icd"],
}


@dataclass(frozen=True)
class CodeRecord:
    note_id: str
    encounter_id: str
    code: Code
    row: int = field(default=0, compare=False)
    spans: tuple[Span, ...] = ()  # the parts of one piece of evidence
    file: str = field(default="", compare=False)

    def overruns(self, length: int) -> Rejected | None:
        """Why its spans cannot be of a note this long, if they cannot."""
        if all(end <= length for _, end in self.spans):
            return None
        return Rejected(self.file, self.row, "spans runs past the end of the note. Is it for another text?")


def read_codes(path: Path, system: str = "", limit: int | None = None) -> Iterator[CodeRecord | Rejected]:
    """A row that names no code set takes `system`, or else the one that its spelling shows."""
    rows = read_table(path, COLUMNS, required="code", limit=limit)
    if any(rows.good_rows()) and not any(r.values.keys() & {"note_id", "encounter_id", "id"} for r in rows.good_rows()):
        raise InputError(f"{path.name}: there is no note_id or encounter_id column.")
    shapes = Counter(tuple(possible_systems(row.get("code"))) for row in rows.good_rows())
    certain = Counter({systems[0]: count for systems, count in shapes.items() if len(systems) == 1})
    for row in rows:
        if isinstance(row, Rejected):
            yield row
            continue
        try:
            yield _code_record(row, system, certain)
        except FieldError as error:
            yield row.rejected(str(error))


def _code_record(row: Row, default_system: str, certain: Counter[str]) -> CodeRecord:
    named = row.values.keys() & {"note_id", "encounter_id"}
    note_id = fields.short_text(row.get("note_id" if named else "id"), "note_id")
    encounter_id = fields.short_text(row.get("encounter_id"), "encounter_id")
    written = row.get("code")
    if not (note_id or encounter_id):
        raise FieldError("the row has no note_id or encounter_id.")
    if fields.is_unknown(written):
        raise FieldError("the row has no code.")
    if len(written) > MAX_CODE_LENGTH - 1 or re.search(r"[\s,;|]", written):
        raise FieldError("code is not one code. Give each code a row of its own, with a dot and no spaces.")
    # V10.3 is spelled alike in ICD-9-CM and ICD-10-CM, so the rest of the file decides.
    by_spelling = max(possible_systems(written), key=certain.__getitem__, default=OTHER)
    system = system_name(row.get("system") or default_system) or by_spelling
    if len(system) > MAX_CODE_LENGTH:
        raise FieldError(f"system is longer than {MAX_CODE_LENGTH} characters.")
    return CodeRecord(note_id, encounter_id, normalise(system, written), row.number, _spans(row.get("spans")), row.file)


def _spans(written: str) -> tuple[Span, ...]:
    parts = [
        re.fullmatch(r"\s*([0-9]{1,9})[\s,-]+([0-9]{1,9})\s*", part) for part in written.split(";") if part.strip()
    ]
    spans = tuple(Span(int(part[1]), int(part[2])) for part in parts if part)
    if len(spans) < len(parts) or any(start > end for start, end in spans):
        raise FieldError("spans is not a start and an end, as in 10 25;31 40.")
    return spans
