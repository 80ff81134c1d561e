"""Two exports of a study: the screening log, which has every decision, and the cohort, which has the confirmed cases.

Neither holds a note's text, though a reason may quote it. A study's form adds a column for each field, and
`field_columns` gives the field's key and definition, by that column's name.

A candidate is a patient who has had a note flagged, or whom a recall audit turned up, and their standing says where
they are in the review. A case's confirmation is the decision that made them one. A step is a move to another stage of
recruitment, or a comment at the same one.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from annotation.screening import queries
from annotation.screening.form.abstraction import AbstractionForm, form_of
from annotation.screening.form.answers import in_words
from annotation.screening.form.spec import FieldSpec
from annotation.screening.models import Candidate, Decision, Field, Outcome, RecruitmentStep, Stage, Standing
from annotation.studies.models import Study
from ml.corpus import writing
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.notes import blinding, readings
from webapp.notes.models import Note

_DECISION_COLUMNS = ["decided_by", "decided_at", "reason", "onset", "evidence_notes"]
LOG_COLUMNS = [
    "patient_id",
    "found_by",
    "model_name",
    "waiting_since",
    "outcome",
    "is_current",
    *_DECISION_COLUMNS,
    "hours_waited",
    "answer",
    "answered_by",
    "recruitment",
]
COHORT_COLUMNS = [
    "patient_id",
    "found_by",
    "recruitment",
    "approached_at",
    "enrolled_at",
    "recruitment_comments",
    *_DECISION_COLUMNS,
]
# These come after the study's own fields.
_LAST_COLUMNS = ["standing", "condition", "rejection_reason"]
_LAST_LOG_COLUMNS = [*_LAST_COLUMNS, "flags_not_shown"]
_TIME_COLUMNS = ["waiting_since", "decided_at", "approached_at", "enrolled_at"]
_PARSERS: writing.ColumnParsers = {"onset": date.fromisoformat, **dict.fromkeys(_TIME_COLUMNS, datetime.fromisoformat)}

_CANDIDATES_IN_A_BATCH = 500

_FieldColumns = dict[str, tuple[str, FieldSpec]]


def log_lines(user: User, study: Study, format: str) -> Iterator[Any]:
    """Return the log as a file in `format`: a row for each decision, and for each patient who waits for one."""
    field_columns = _field_columns(study, [*LOG_COLUMNS, *_LAST_LOG_COLUMNS])
    candidates = _begin_export(user, study, queries.every_candidate(study), audit_action="export.screening-log")
    columns = [*LOG_COLUMNS, *field_columns, *_LAST_LOG_COLUMNS]
    # A "waiting" row has only a few cells of its own, and gets None in the other columns.
    empty_row = dict.fromkeys(columns)
    form = form_of(study)
    rows = (empty_row | row for candidate in candidates for row in _log_rows(candidate, form, field_columns))
    return writing.lines_in_format(rows, columns, format, _parsers_for(LOG_COLUMNS))


def cohort_lines(user: User, study: Study, format: str) -> Iterator[Any]:
    """Return the cohort as a file in `format`: a row for each confirmed case."""
    field_columns = _field_columns(study, [*COHORT_COLUMNS, *_LAST_COLUMNS])
    cases = _begin_export(
        user, study, queries.every_candidate(study).filter(queries.IS_CASE), audit_action="export.cohort"
    )
    columns = [*COHORT_COLUMNS, *field_columns, *_LAST_COLUMNS]
    form = form_of(study)
    rows = (_cohort_row(case, form, field_columns) for case in cases)
    return writing.lines_in_format(rows, columns, format, _parsers_for(COHORT_COLUMNS))


def _parsers_for(fixed_columns: list[str]) -> writing.ColumnParsers:
    """Return the parsers of one export's dates. A study's own field may have the name of the other export's column."""
    return {column: parser for column, parser in _PARSERS.items() if column in fixed_columns}


def _begin_export(user: User, study: Study, candidates: QuerySet[Candidate], audit_action: str) -> Iterator[Candidate]:
    """Check that the user may export, audit it, and return the candidates with all that their rows need."""
    require_role(user, study.project_id, Role.LEAD)
    # A lead who is rating patients for a gold set may not see them, and would get a file with rows missing.
    blinding.require_no_hidden_patients(user, study.project_id)
    record_action(audit_action, user, study.project_id, study)
    readings.record_patients_shown(user, study.project_id, candidates.values_list("patient", flat=True), exported=True)

    decisions = Decision.objects.select_related("created_by", "version", "question__answered_by").order_by("pk")
    decisions = decisions.prefetch_related(Prefetch("evidence", Note.objects.only("identifier").order_by("pk")))
    candidates = candidates.select_related("study", "patient", "decision")
    candidates = candidates.prefetch_related(Prefetch("decisions", decisions), "steps")
    return candidates.order_by("pk").iterator(chunk_size=_CANDIDATES_IN_A_BATCH)


def _field_columns(study: Study, fixed_columns: list[str]) -> _FieldColumns:
    """Name a column for each field of the study's form, by its label.

    A label that is taken, by a fixed column or by another field, gets the field's id.
    """
    columns: _FieldColumns = {}
    for field in Field.objects.filter(study=study).order_by("is_retired", "position", "pk"):
        spec = field.spec
        is_taken = spec.label in [*fixed_columns, *columns]
        columns[f"{spec.label} ({field.pk})" if is_taken else spec.label] = (field.key, spec)
    return columns


def _log_rows(candidate: Candidate, form: AbstractionForm, field_columns: _FieldColumns) -> Iterator[dict[str, Any]]:
    """Yield a row for each of the candidate's decisions, and one more if they now wait for an abstractor."""
    # A patient whose last decision was a question has that as their current row, and gets no "waiting" row.
    waits_for_abstractor = candidate.is_waiting and candidate.outcome != Outcome.ASKED
    for decision in candidate.decisions.all():
        question = decision.question
        yield {
            **_candidate_cells(candidate),
            **_decision_cells(decision, form, field_columns),
            "model_name": _flagged_by(decision),
            "waiting_since": _local_time(decision.waited_since),
            "outcome": decision.outcome,
            "is_current": decision.pk == candidate.decision_id and not waits_for_abstractor,
            "hours_waited": _hours_waited(decision),
            "answer": question.answer if question else None,
            "answered_by": str(question.answered_by or "") if question else None,
            "recruitment": candidate.stage if decision.pk == candidate.confirmation_id else None,
            "flags_not_shown": len(decision.flags_not_shown),
        }
    if waits_for_abstractor:
        yield {
            **_candidate_cells(candidate),
            "waiting_since": _local_time(candidate.waiting_since),
            "outcome": "waiting",
            "is_current": True,
        }


def _cohort_row(case: Candidate, form: AbstractionForm, field_columns: _FieldColumns) -> dict[str, Any]:
    steps = list(case.steps.all())
    # The decisions are already fetched, so looking among them spares a query.
    confirmation = next(decision for decision in case.decisions.all() if decision.pk == case.confirmation_id)
    return {
        **_candidate_cells(case),
        **_decision_cells(confirmation, form, field_columns),
        "recruitment": case.stage,
        # A patient who has enrolled or declined was approached first, and keeps that date.
        "approached_at": _at_stages_since(steps, Stage.APPROACHED, Stage.ENROLLED, Stage.DECLINED),
        "enrolled_at": _at_stages_since(steps, Stage.ENROLLED),
        "recruitment_comments": "; ".join(step.comment for step in steps if step.comment),
    }


def _at_stages_since(steps: Sequence[RecruitmentStep], *stages: Stage) -> str | None:
    """Return since when the patient has been at these stages without a break, or None if they are at none of them.

    So a move that was taken back gives no date.
    """
    unbroken = list(takewhile(lambda step: step.stage in stages, reversed(steps)))
    return _local_time(unbroken[-1].created_at) if unbroken else None


def _candidate_cells(candidate: Candidate) -> dict[str, Any]:
    """Return the cells, by column, that every row about this patient has."""
    return {
        "patient_id": candidate.patient.identifier,
        "found_by": candidate.found_by,
        "standing": Standing(candidate.standing).key,
        "condition": candidate.study.condition,
    }


def _decision_cells(decision: Decision, form: AbstractionForm, field_columns: _FieldColumns) -> dict[str, Any]:
    """Return the cells, by column, that both exports give of a decision."""
    values = form.with_missing_results(decision.values)
    return {
        "decided_by": str(decision.created_by),
        "decided_at": _local_time(decision.created_at),
        "reason": decision.reason,
        "onset": decision.onset.isoformat() if decision.onset else None,
        "evidence_notes": "; ".join(note.identifier for note in decision.evidence.all()),
        "rejection_reason": decision.rejection_reason,
        **{
            column: in_words(spec, values.get(key), for_export=True) or None
            for column, (key, spec) in field_columns.items()
        },
    }


def _flagged_by(decision: Decision) -> str:
    """Name the model that brought the patient to this decision, or the terms, or nothing if they were not queued."""
    if decision.was_flagged_by_a_model:
        return str(decision.version)
    return "The terms alone" if decision.was_from_the_queue else ""


def _hours_waited(decision: Decision) -> float | None:
    if decision.waited_since is None:
        return None
    return round((decision.created_at - decision.waited_since) / timedelta(hours=1), 1)


def _local_time(moment: datetime | None) -> str | None:
    return timezone.localtime(moment).isoformat(timespec="seconds") if moment else None
