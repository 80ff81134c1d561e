from collections import defaultdict
from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.urls import reverse

from coding.models import MODEL_USE, Chart, Decision, Outcome, Suggestion
from ml.terminology.codes import Code
from webapp.accounts.models import Project, User
from webapp.notes import blinding
from webapp.notes.models import AssignedCode, Note, NoteQuerySet
from webapp.registry.models import ModelVersion, activation_in_force
from webapp.review.claims import open_to
from webapp.review.work import Work

_CAME_CODED = Exists(AssignedCode.objects.filter(encounter=OuterRef("encounter")))


class Line(NamedTuple):
    suggestion: Suggestion
    decision: Decision | None

    @property
    def is_accepted(self) -> bool:
        return self.decision is not None and self.decision.outcome == Outcome.ACCEPTED

    @property
    def needs_decision(self) -> bool:
        return self.decision is None and self.suggestion.suggested


def unread_notes(project_id: int, version: ModelVersion) -> QuerySet[Note]:
    """Notes of uncoded encounters that this model has yet to read. A finished encounter needs no new model."""
    read = Chart.objects.filter(
        Q(version=version) | Q(finished_at__isnull=False),
        encounter=OuterRef("encounter"),
        newest_note__gte=OuterRef("pk"),
    )
    return Note.objects.current(project_id).filter(~_CAME_CODED, ~Exists(read))


def coders_codes(project_id: int) -> dict[int, set[Code]]:
    """The accepted codes of each finished encounter that came without codes."""
    decisions = Decision.objects.filter(chart__in=_finished(project_id)).order_by("pk")
    rows = decisions.values_list("chart__encounter", "system", "code", "outcome")
    latest = {(encounter, Code(system, code)): outcome for encounter, system, code, outcome in rows.iterator()}
    codes = defaultdict(set)
    for (encounter, code), outcome in latest.items():
        if outcome == Outcome.ACCEPTED:
            codes[encounter].add(code)
    return codes


def teaching_notes(project_id: int) -> NoteQuerySet:
    """Those of the encounters that were imported with codes, or that a coder has finished."""
    is_finished = Q(encounter__in=_finished(project_id).values("encounter"))
    return Note.objects.current(project_id).filter(_CAME_CODED | is_finished)


def _finished(project_id: int) -> QuerySet[Chart]:
    return Chart.objects.filter(~_CAME_CODED, project=project_id, finished_at__isnull=False)


def charts(user: User, project: Project) -> QuerySet[Chart]:
    has_notes = Exists(Note.objects.filter(encounter=OuterRef("encounter"), is_current=True))
    return blinding.sighted(Chart.objects.filter(has_notes, project=project), user, "encounter__patient")


def unfinished(user: User, project: Project) -> QuerySet[Chart]:
    return charts(user, project).filter(~_CAME_CODED, finished_at=None)


def queue(user: User, project: Project) -> QuerySet[Chart]:
    """The oldest first."""
    return open_to(user, unfinished(user, project)).order_by(F("date").asc(nulls_last=True), "pk")


def lines(chart: Chart) -> list[Line]:
    """The current suggestions, the likeliest first, and any earlier one that a coder decided on."""
    decisions = {(d.system, d.code): d for d in chart.decisions.select_related("suggestion").order_by("pk")}
    shown = {key: decision.suggestion for key, decision in decisions.items()}
    shown |= {(s.system, s.code): s for s in chart.suggestions.filter(is_current=True)}
    found = [Line(suggestion, decisions.get(key)) for key, suggestion in shown.items()]
    return sorted(found, key=lambda line: (not line.suggestion.suggested, -line.suggestion.probability))


def waiting(user: User, project: Project) -> list[Work]:
    if activation_in_force(project.pk, MODEL_USE) is None:
        return []
    url = reverse("coding:next", args=[project.pk])
    return [Work("Code encounters", "Suggested codes", queue(user, project).count(), "encounter", "to code", url)]
