"""What each of a lead's pages counts of a project's coding. A large project keeps these counts.

A chart is an encounter at the coders' desk. A `viewer` of None is blind to no patient.
"""

from typing import Any, NamedTuple, Self

from coding import hand_offs, queries, teaching
from coding.dashboard import DashboardFigures
from webapp.accounts.models import Project, User
from webapp.notes.counts.groups import CountGroup
from webapp.notes.counts.showing import Countable
from webapp.registry.models import ModelKind, ModelVersion, ModelVersionQuerySet


class CodingTotals(NamedTuple):
    coded: int  # encounters with imported or finalized codes
    finalised: int
    finalised_since_training: int

    @classmethod
    def of(cls, project: Project, viewer: User | None = None) -> Self:
        finalised = queries.finalised(viewer, project)
        newest = trained_models(project).first()
        since_training = (
            finalised.filter(finalisation__created_at__gt=newest.created_at) if newest else finalised.none()
        )
        coded = teaching.coded_notes(project.pk).values("encounter").distinct()
        return cls(coded.count(), finalised.count(), since_training.count())

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        return cls(*values)


class HandOffCounts(NamedTuple):
    """The claims that the next hand-off would have, and those that an audit keeps out of it."""

    ready: int
    to_void: int
    held_for_audit: int

    @classmethod
    def of(cls, project: Project, viewer: User | None = None) -> Self:
        charts = hand_offs.charts_to_hand_off(viewer, project)
        return cls(
            ready=charts.count() - len(hand_offs.find_repeats(charts)),
            to_void=hand_offs.claims_to_void(viewer, project).count(),
            held_for_audit=hand_offs.charts_held_for_audit(viewer, project).count(),
        )

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        return cls(*values)


CODING_COUNTS = CountGroup(
    name="coding",
    kinds=[CodingTotals, HandOffCounts, DashboardFigures],
    load_subject=lambda project_id: Project.objects.get(pk=project_id),
)


def counts_of(project: Project) -> Countable:
    return Countable(CODING_COUNTS, project.pk, project)


def trained_models(project: Project) -> ModelVersionQuerySet:
    """Return the coding models that were trained at this site, the newest first."""
    return ModelVersion.objects.filter(project=project, settings__has_key="minutes").of_kind(ModelKind.TRAINED_CODER)
