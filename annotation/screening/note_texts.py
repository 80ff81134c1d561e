"""Loading a patient's notes whole, for the parts of a page that show or quote them."""

from collections.abc import Iterable

from django.db.models import Q

from ml.text.shared import SharedReading
from webapp.notes.models import Note, NoteQuerySet

# This is in characters. A reading takes about forty times its text's memory, and a page has twenty notes.
_LONGEST_KEPT_READING = 100_000


def notes_of(patient_id: int) -> NoteQuerySet:
    """Return every version of the patient's notes. Those from before a merge stay with the patient whom it retired."""
    return Note.objects.filter(Q(patient=patient_id) | Q(patient__merged_into=patient_id))


class NoteTexts:
    """The notes of one patient that a page has needed so far. Each is fetched once. Whoever shows one audits that."""

    def __init__(self, patient_id: int) -> None:
        self.patient_id = patient_id
        self._note_by_id: dict[int, Note] = {}
        self._reading_by_id: dict[int, SharedReading] = {}

    def fetch(self, note_ids: Iterable[int]) -> dict[int, Note]:
        """Return those of the notes that are the patient's, by their ids."""
        wanted_ids = set(note_ids)
        if missing_ids := wanted_ids - self._note_by_id.keys():
            self._note_by_id |= notes_of(self.patient_id).select_related("patient").in_bulk(missing_ids)
        return {note_id: self._note_by_id[note_id] for note_id in sorted(wanted_ids & self._note_by_id.keys())}

    def reading_of(self, note: Note) -> SharedReading:
        """Return the note's reading, which the form's proposals and the highlights share."""
        if len(note.text) > _LONGEST_KEPT_READING:
            return SharedReading(note.text)
        return self._reading_by_id.setdefault(note.pk, SharedReading(note.text))
