"""Applying a study's codes and criteria to its patients, and asking for that to be done again.

A patient's codes, their details and their place in another study can all change while their notes stay the same. A
recheck is a stored request to apply the criteria to them again, which a job then does without reading any note.
"""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import QuerySet

from annotation.screening.criteria.causes import CauseFinder
from annotation.screening.criteria.records import StoredRecord, load_records
from annotation.screening.criteria.verdicts import written_verdicts
from annotation.screening.models import Recheck, Result
from annotation.studies.models import Study
from ml.criteria.judging import assess
from webapp import bulk
from webapp.accounts.models import Project
from webapp.jobs import actions as jobs
from webapp.notes.models import Encounter, Note
from webapp.statements import built_once

_RESULTS_AT_ONCE = 200


class CriteriaRuling(NamedTuple):
    """What the criteria make of a flagged patient, as their candidate stores it."""

    ruled_out_by: str = ""
    verdicts: str = ""


def apply_criteria(study: Study, patient_ids: Collection[int]) -> dict[int, CriteriaRuling]:
    """Bring the flags of these patients' notes up to date, and return the ruling on each patient who is flagged.

    A study with no criteria has no rulings. The caller holds the study's lock.
    """
    criteria = study.parsed_criteria
    records = load_records(study, criteria, patient_ids, only_if_affected=True)
    if not records:
        return {}
    finder = CauseFinder(study, criteria)
    changed = [result for record in records.values() for result in _update_flags(study, record, finder)]
    Result.objects.bulk_update(changed, ["causes", "flagged"], batch_size=_RESULTS_AT_ONCE)

    rulings = {}
    definitions = study.value_definitions
    for patient_id, record in records.items():
        facts = record.facts()
        if criteria and any(note.is_flagged for note in facts.notes):
            assessment = assess(criteria, facts)
            first_reason = next(assessment.reasons_to_rule_out(definitions), "")
            rulings[patient_id] = CriteriaRuling(first_reason, written_verdicts(study, assessment))
    return rulings


def _update_flags(study: Study, record: StoredRecord, finder: CauseFinder) -> list[Result]:
    """Set each result's causes and flag, and return those that changed, unsaved."""
    causes_by_note = finder.causes_by_note(record)
    changed = []
    for note in record.notes:
        result = note.result
        # A note that waits to be screened again keeps its flag until then.
        if result is None or result.revision != study.revision:
            continue
        causes = causes_by_note.get(result.note_id)
        flagged = result.flagged_by_text or causes is not None
        if (causes, flagged) != (result.causes, result.flagged):
            result.causes = causes
            result.flagged = flagged
            changed.append(result)
    return changed


def recheck_in_dependent_studies(study: Study, patient_ids: Collection[int]) -> None:
    """Have the patients rechecked in each study whose criteria name this one. No such chain leads back to it."""
    others = _others_with_criteria(study.project_id, study.pk).instances()
    dependents = [other for other in others if other.parsed_criteria.names_study(study.condition)]
    if dependents:
        _ask_for_rechecks(dependents, patient_ids)
        start_rechecking_if_due(study.project)


@built_once
def _others_with_criteria(project_id: int, study_id: int) -> QuerySet[Study]:
    return Study.objects.filter(project=project_id).exclude(pk=study_id).exclude(criteria={})


def when_codes_change(project_id: int, patient_ids: Collection[int]) -> None:
    """Ask for the patients to be rechecked in each study that has codes or criteria.

    This takes no lock and starts no job, so that an import holds up no one. The screening that follows starts it.
    """
    studies = [study for study in Study.objects.filter(project=project_id) if study.codes or study.criteria]
    _ask_for_rechecks(studies, patient_ids)


def when_encounters_change(project_id: int, encounter_ids: Collection[int]) -> None:
    """Ask for a recheck of the patients of encounters whose dates, or whose notes' ages and sexes, have changed."""
    of_encounters = Encounter.objects.filter(pk__in=encounter_ids).values_list("patient", flat=True)
    of_notes = Note.objects.filter(encounter__in=encounter_ids, is_current=True).values_list("patient", flat=True)
    when_codes_change(project_id, set(of_encounters.union(of_notes)))


def when_codes_are_finalized(project: Project, patient_id: int) -> None:
    when_codes_change(project.pk, [patient_id])
    start_rechecking_if_due(project)


def start_rechecking_if_due(project: Project) -> None:
    if Recheck.objects.filter(study__project=project).exists():
        jobs.start_once(user=None, project=project, kind="recheck", title="Apply codes and criteria")


def _ask_for_rechecks(studies: Collection[Study], patient_ids: Collection[int]) -> None:
    rows = [(study.pk, patient_id) for study in studies for patient_id in sorted(patient_ids)]
    bulk.insert(Recheck, ("study", "patient_id"), rows)
