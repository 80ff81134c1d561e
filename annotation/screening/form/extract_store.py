"""Getting the extracts of a patient's whole record, and having a worker make those of a long record beforehand.

An extract is what a study's form finds in one note. A short record is read each time that it is opened. A long one's
extracts are stored, and the desk makes any that a worker has yet to, so proposals always cover every note.
"""

from collections.abc import Collection, Sequence

from django.db.models import Count, Exists, OuterRef, QuerySet

from annotation.screening.form.abstraction import form_of
from annotation.screening.form.extracts import Extractor, NoteExtract
from annotation.screening.models import Candidate, ExtractRequest, Standing, StoredExtract
from annotation.screening.note_texts import NoteTexts
from annotation.screening.outline import RecordOutline
from annotation.screening.paging import NOTES_ON_A_PAGE
from annotation.studies.models import Study
from ml.text.shared import SharedReading
from webapp import bulk, locks
from webapp.jobs import actions as jobs
from webapp.notes.models import Note, NoteQuerySet

_NOTES_AT_ONCE = 200


def extracts_of_record(
    study: Study, extractor: Extractor, outline: RecordOutline, texts: NoteTexts
) -> list[NoteExtract]:
    """Return the extract of each of the patient's current notes, in order of date."""
    if not extractor.asks_anything:
        return []
    if len(outline.current_ids) <= NOTES_ON_A_PAGE:
        notes = texts.fetch(outline.current_ids).values()
        by_note_id = {note.pk: extractor.extract(note.pk, note.date, texts.reading_of(note)) for note in notes}
    else:
        by_note_id = _stored_extracts(study, extractor, outline)
        missing_ids = sorted(outline.current_ids - by_note_id.keys())
        for first in range(0, len(missing_ids), _NOTES_AT_ONCE):
            made = _extract_and_store(study, extractor, missing_ids[first : first + _NOTES_AT_ONCE])
            by_note_id |= {extract.note_id: extract for extract in made}
    return [by_note_id[note.pk] for note in outline.current_notes]


def request_extracts(study: Study, patient_ids: Collection[int] | QuerySet[Candidate, int]) -> None:
    """Have a worker read those of these patients who have a long record with notes that the form has not read."""
    current_notes = Note.objects.filter(patient__in=patient_ids, is_current=True)
    long_records = current_notes.values("patient").annotate(count=Count("pk")).filter(count__gt=NOTES_ON_A_PAGE)
    if not long_records.exists():
        return
    extractor = _extractor_of(study)
    if not extractor.asks_anything:
        return
    unread = _without_extracts(study, extractor).filter(patient__in=long_records.values("patient"))
    if rows := [(study.pk, patient_id) for patient_id in unread.values_list("patient", flat=True).distinct()]:
        bulk.insert(ExtractRequest, ("study", "patient_id"), rows)
        jobs.start_once(user=None, project=study.project, kind="extract", title="Read long records for the form")


def request_extracts_of_queue(study: Study) -> None:
    """Have a worker read the long records in the study's queue, as its form has changed."""
    waiting = Candidate.objects.filter(study=study, standing__lte=Standing.WAITING)
    request_extracts(study, waiting.values_list("patient", flat=True))


def extract_next_notes(project_id: int) -> bool:
    """Read a batch of the first record that is asked for, and return False if none is."""
    request = ExtractRequest.objects.filter(study__project=project_id).select_related("study").order_by("pk").first()
    if request is None:
        return False
    study = request.study
    # Only these are deleted below, since a later request may be for a note that has yet to be committed.
    request_ids = list(
        ExtractRequest.objects.filter(study=study, patient_id=request.patient_id).values_list("pk", flat=True)
    )
    extractor = _extractor_of(study)
    unread = _without_extracts(study, extractor).filter(patient=request.patient_id)
    note_ids = sorted(unread.values_list("pk", flat=True))
    _extract_and_store(study, extractor, note_ids[:_NOTES_AT_ONCE])
    if len(note_ids) <= _NOTES_AT_ONCE:
        ExtractRequest.objects.filter(pk__in=request_ids).delete()
    return True


def _extractor_of(study: Study) -> Extractor:
    return Extractor(study, form_of(study).specs.values())


def _without_extracts(study: Study, extractor: Extractor) -> NoteQuerySet:
    stored = StoredExtract.objects.filter(study=study, note=OuterRef("pk"), digest=extractor.digest)
    return Note.objects.filter(~Exists(stored), is_current=True)


def _stored_extracts(study: Study, extractor: Extractor, outline: RecordOutline) -> dict[int, NoteExtract]:
    """Return the record's stored extracts that still hold, by their notes' ids."""
    stored = StoredExtract.objects.filter(study=study, note__in=outline.current_ids, digest=extractor.digest)
    return {
        note_id: NoteExtract.from_json(note_id, note_date, found)
        for note_id, note_date, found in stored.values_list("note", "note_date", "found")
        if note_date == outline.notes[note_id].date
    }


def _extract_and_store(study: Study, extractor: Extractor, note_ids: Sequence[int]) -> list[NoteExtract]:
    """Read these notes, and store and return their extracts. A worker reads before it takes any lock."""
    # A desk and a worker that store the same rows cannot deadlock, as both go in order of id.
    notes = Note.objects.filter(pk__in=note_ids).order_by("pk")
    rows_to_read = notes.values_list("pk", "date", "text")
    extracts = [extractor.extract(note_id, day, SharedReading(text)) for note_id, day, text in rows_to_read]
    with locks.notes_kept(study.project_id):
        # An erasure may have deleted some of the notes meanwhile.
        remaining_ids = set(notes.values_list("pk", flat=True))
        rows = [
            StoredExtract(
                study=study,
                note_id=each.note_id,
                digest=extractor.digest,
                note_date=each.note_date,
                found=each.as_json(),
            )
            for each in extracts
            if each.note_id in remaining_ids
        ]
        StoredExtract.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["note", "study"], update_fields=["digest", "note_date", "found"]
        )
    return extracts
