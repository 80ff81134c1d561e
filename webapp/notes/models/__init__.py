"""The tables of patients, encounters, notes and imports. Other modules import them from here."""

from webapp.notes.models.codes import AssignedCode, Diagnosis, Evidence
from webapp.notes.models.counts import KeptCounts, Tally
from webapp.notes.models.erasures import ErasedDigest, Erasure
from webapp.notes.models.imports import ColumnChoice, Import, RefusedNote, RejectedRow, Route, Upload
from webapp.notes.models.notes import (
    Blind,
    Fingerprint,
    IndexMark,
    LikelyDuplicate,
    Note,
    NoteQuerySet,
    SourceVersion,
    UnreadNote,
    Withdrawal,
)
from webapp.notes.models.people import (
    IDENTIFIER_LENGTH,
    DetailChange,
    Encounter,
    IdKind,
    Patient,
    RecordNumber,
    Setting,
)

__all__ = [
    "IDENTIFIER_LENGTH",
    "AssignedCode",
    "Blind",
    "ColumnChoice",
    "DetailChange",
    "Diagnosis",
    "Encounter",
    "ErasedDigest",
    "Erasure",
    "Evidence",
    "Fingerprint",
    "IdKind",
    "Import",
    "IndexMark",
    "KeptCounts",
    "LikelyDuplicate",
    "Note",
    "NoteQuerySet",
    "Patient",
    "RecordNumber",
    "RefusedNote",
    "RejectedRow",
    "Route",
    "Setting",
    "SourceVersion",
    "Tally",
    "UnreadNote",
    "Upload",
    "Withdrawal",
]
