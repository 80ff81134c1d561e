"""Storing what screening finds."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from django.db import transaction

from annotation.screening.actions.candidates import refresh_candidates
from annotation.screening.flagging import flagging_of
from annotation.screening.models import KeptFeatures, Result
from annotation.studies.actions import lock_study
from annotation.studies.models import Study
from ml.criteria.facts import Sightings
from webapp import bulk, locks
from webapp.audit.actions import record_action
from webapp.notes.models import Note
from webapp.registry.models import ModelVersion

if TYPE_CHECKING:
    from ml.screening.model import Screened

_FEATURES_DISCARDED_AT_ONCE = 1000


class NoteOutcome(NamedTuple):
    """What a study made of one note."""

    screened: "Screened"  # by its terms and its model
    sightings: Sightings  # what its criteria ask about
    blank_for: int | None  # as `Result` has it


@transaction.atomic
def store_results(
    study: Study, version: ModelVersion | None, outcomes: Mapping[int, NoteOutcome], *, is_stopgap: bool = False
) -> None:
    """Store what screening made of each note, by its id, and bring those notes' patients up to date in the queue.

    `version` is the model that gave the outcomes, or None if the study's terms alone did. `is_stopgap` says that the
    terms stood in for a model that could not be loaded, so that the notes are screened again once it loads.

    `study` is as it stood when the notes were screened. If its terms, rules or model have changed since, which raises
    its revision, nothing is stored, and a later job screens the notes again.
    """
    revision_screened = study.revision
    # Locking also reloads `study`, and so brings its revision up to date.
    lock_study(study)
    if study.revision != revision_screened:
        return
    # Erasing a patient or undoing an import may have deleted some of the notes meanwhile.
    patient_by_note = dict(Note.objects.filter(pk__in=list(outcomes)).values_list("pk", "patient"))
    for_every_note = {
        "study": study.pk,
        "version": version.pk if version else None,
        "revision": study.revision,
        "is_stopgap": is_stopgap,
    }
    rows = [
        for_every_note | _columns_of(note_id, outcome)
        for note_id, outcome in outcomes.items()
        if note_id in patient_by_note
    ]
    bulk.insert_or_update(Result, rows, unique_fields=("study", "note"))
    # This also flags the notes that the study's codes and criteria do.
    refresh_candidates(study, set(patient_by_note.values()))
    # A worker does the screening, so the audit entry has no user.
    record_action("notes.screen", None, study.project_id, version or study)


def keep_features(project_id: int, recipe_key: int, packed_by_note: Mapping[int, bytes]) -> None:
    """Store each note's packed features, in place of any that it had."""
    # A patient may have been erased since the notes were read, and nothing of theirs may come back.
    with locks.notes_kept(project_id):
        remaining_ids = Note.objects.filter(pk__in=list(packed_by_note)).order_by("pk").values_list("pk", flat=True)
        rows = [{"note": pk, "recipe_key": recipe_key, "counts": packed_by_note[pk]} for pk in remaining_ids]
        bulk.insert_or_update(KeptFeatures, rows, unique_fields=("note",))


def discard_unused_features(project_id: int) -> None:
    """Delete the project's kept features, unless one of its studies still learns from them.

    They go in batches, so that no save at a desk waits for long. Call it outside any transaction.
    """
    if any(flagging_of(study).keeps_features for study in Study.objects.filter(project=project_id)):
        return
    kept_ids = list(KeptFeatures.objects.filter(note__project=project_id).values_list("pk", flat=True))
    for first in range(0, len(kept_ids), _FEATURES_DISCARDED_AT_ONCE):
        with locks.notes_kept(project_id):
            KeptFeatures.objects.filter(pk__in=kept_ids[first : first + _FEATURES_DISCARDED_AT_ONCE]).delete()


def _columns_of(note_id: int, outcome: NoteOutcome) -> dict[str, object]:
    """Return the fields of a `Result` that differ from note to note, in the form that the database takes."""
    screened, sightings, blank_for = outcome
    return {
        "note": note_id,
        "score": screened.score,
        "flagged": screened.flagged,
        "flagged_by_text": screened.flagged,
        "has_term": screened.mentions_a_term,
        "sightings": json.dumps(sightings.as_json()) if any(sightings) else None,
        "reasons": json.dumps(screened.reasons) if screened.reasons else "[]",
        "blank_for": blank_for,
    }
