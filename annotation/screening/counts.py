"""What each of a lead's pages counts of a study. A large project keeps these counts.

A `viewer` of None is blind to no patient.
"""

from typing import Any, NamedTuple, Self

from annotation.screening import auditing, queries, sources
from annotation.screening.criteria.verdicts import CriterionCounts, count_verdicts
from annotation.screening.data import records
from annotation.screening.double import agreement
from annotation.screening.flow import FlowBox, flow_boxes
from annotation.screening.models import LabelSource
from annotation.screening.population import Population, Snapshot
from annotation.studies.actions import lock_study
from annotation.studies.models import Study
from webapp.accounts.models import User
from webapp.notes.counts.groups import CountGroup
from webapp.notes.counts.showing import Countable
from webapp.notes.queries import patients_with_an_unread_part


class CaseFindingCounts(NamedTuple):
    flow: list[FlowBox]
    unscreened: int  # notes
    with_unread_part: int  # patients with a page or a part of a document that the import could not read
    has_run_dry: bool  # whether cases are so rare among the latest decisions that an audit is worth starting

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(
            flow=flow_boxes(study),
            unscreened=queries.unscreened(study).count(),
            with_unread_part=len(patients_with_an_unread_part(study.project_id)),
            has_run_dry=auditing.queue_has_run_dry(study),
        )

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        flow, *others = values
        return cls([FlowBox(*box) for box in flow], *others)


class AuditPlanCounts(NamedTuple):
    snapshot: Snapshot
    next_try: auditing.NextTry
    has_run_dry: bool

    @classmethod
    def of(cls, study: Study) -> Self:
        population = Population(study)
        next_try = auditing.next_try_for(study, population.flagged_ids)
        return cls(population.take_snapshot(), next_try, auditing.queue_has_run_dry(study))

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        snapshot, next_try, has_run_dry = values
        return cls(Snapshot(*snapshot), auditing.NextTry(*next_try), has_run_dry)


class CriteriaPageCounts(NamedTuple):
    criteria: list[CriterionCounts]
    flagged: int  # patients
    is_screening: bool
    revision: int  # of the study, whose criteria these are

    @classmethod
    def of(cls, study: Study) -> Self:
        counts = count_verdicts(study, study.parsed_criteria)
        return cls(counts.criteria, counts.flagged, queries.unscreened(study).exists(), study.revision)

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        criteria, *others = values
        return cls([CriterionCounts(*counts) for counts in criteria], *others)


class LabelCounts(NamedTuple):
    """How many notes one source gives to learn from."""

    source: LabelSource
    positives: int
    negatives: int


class TrainingCounts(NamedTuple):
    labels: list[LabelCounts]

    @classmethod
    def of(cls, study: Study) -> Self:
        labels = []
        for source in LabelSource:
            notes = sources.labelled_notes(study, source)
            labels.append(LabelCounts(source, notes.positives.count(), notes.negatives.count()))
        return cls(labels)

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        (labels,) = values
        return cls([LabelCounts(LabelSource(source), *counts) for source, *counts in labels])


class DecidedCounts(NamedTuple):
    """How many patients the study's data has."""

    decided: int
    cases: int

    @classmethod
    def of(cls, study: Study, viewer: User | None = None) -> Self:
        decided = queries.visible_candidates(viewer, study).filter(records.IS_DECIDED)
        return cls(decided.count(), decided.filter(queries.IS_CASE).count())

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        return cls(*values)


class ProposalCounts(NamedTuple):
    by_field: dict[str, agreement.ProposalAcceptance]  # by the key of each field that has had a proposal

    @classmethod
    def of(cls, study: Study, viewer: User | None = None) -> Self:
        return cls(agreement.acceptance_by_field(agreement.standing_decisions(viewer, study)))

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        (by_field,) = values
        return cls({key: agreement.ProposalAcceptance(*counts) for key, counts in by_field.items()})


def _locked_study(study_id: int) -> Study:
    study = Study.objects.get(pk=study_id)
    lock_study(study)
    return study


STUDY_COUNTS = CountGroup(
    name="study",
    kinds=[CaseFindingCounts, AuditPlanCounts, CriteriaPageCounts, TrainingCounts, DecidedCounts, ProposalCounts],
    load_subject=_locked_study,
)


def counts_of(study: Study) -> Countable:
    return Countable(STUDY_COUNTS, study.project_id, study)
