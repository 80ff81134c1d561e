"""Recording in the audit log who was shown a patient's data. One such entry is called a reading.

Each entry names its subject, such as a note or a patient. It also names the patient, so that it outlasts their notes.
"""

from collections.abc import Iterable

from webapp.accounts.models import User
from webapp.audit.actions import record_readings
from webapp.notes.models import Note, Patient

# Each kind of reading, with the words that tell an administrator of it.
ACTIONS = {
    "note.read": "Read a note",
    "note.search": "Saw part of a note in a search",
    "note.quote": "Saw words of a note beside a value",
    "note.list": "Listed a note’s details",
    "note.export": "Exported a note",
    "patient.list": "Saw their flags, codes or ratings",
    "patient.criteria": "Saw their status in another study, as a second abstractor",
    "patient.preview": "Saw notes of theirs in an import’s preview",
    "patient.export": "Exported their flags, codes or ratings",
}


def record_notes_shown(action: str, user: User | None, project_id: int, notes: Iterable[Note]) -> None:
    """Record that the user was shown these notes. `action` says how, and is one of the "note." actions above."""
    note_and_patient_ids = ((note.pk, note.patient_id) for note in notes)
    record_readings(action, user, project_id, Note, note_and_patient_ids)


def record_note_ids_shown(action: str, user: User | None, project_id: int, note_ids: Iterable[int]) -> None:
    """Do as `record_notes_shown` does, for a caller that has only the notes' ids."""
    note_and_patient_ids = Note.objects.filter(pk__in=set(note_ids)).values_list("pk", "patient")
    record_readings(action, user, project_id, Note, note_and_patient_ids)


def record_patients_previewed(user: User, project_id: int, patient_ids: Iterable[int]) -> None:
    """Record that an import's preview showed the user notes of these patients."""
    _record_for_each_patient("patient.preview", user, project_id, patient_ids)


def record_patients_shown(user: User, project_id: int, patient_ids: Iterable[int], *, exported: bool = False) -> None:
    """Record that the user was shown these patients' flags, codes or ratings, or exported them."""
    action = "patient.export" if exported else "patient.list"
    _record_for_each_patient(action, user, project_id, patient_ids)


def _record_for_each_patient(action: str, user: User, project_id: int, patient_ids: Iterable[int]) -> None:
    """Add one entry for each distinct patient, who is both its subject and its patient."""
    subject_and_patient_ids = ((patient_id, patient_id) for patient_id in sorted(set(patient_ids)))
    record_readings(action, user, project_id, Patient, subject_and_patient_ids)
