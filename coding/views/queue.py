"""The left pane of the coders' desk, and the claiming of the first chart in its queue.

A chart is an encounter at the coders' desk. Each finalizing runs all of these queries, so they are `built_once` for a
coder, a project and the filters that the coder has put on their queue.
"""

import datetime
from typing import Any, NamedTuple

from django.db.models import F, QuerySet, prefetch_related_objects
from django.urls import reverse

from coding import queries, worklist
from coding.models import Chart, ChartStatus
from webapp import counting
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Project, User
from webapp.notes.models.people import shown_identifier
from webapp.review import claims
from webapp.review.work import QUEUE_ROWS_SHOWN
from webapp.statements import built_once

_RECENT_SHOWN = 3


class CodersQueue(NamedTuple):
    """All that decides which charts are in one coder's queue."""

    user_id: int
    project_id: int
    filters: tuple[tuple[str, str], ...]  # each of the worklist's `QUEUE_FILTERS` that is set, with its value
    is_of_audits: bool  # An auditor's queue has other coders' work, and takes no filters.

    @classmethod
    def of(cls, request: SignedInRequest, *, is_of_audits: bool = False) -> "CodersQueue":
        filters = {} if is_of_audits else request.session.get(filters_session_key(request.project), {})
        return cls(request.user.pk, request.project.pk, tuple(filters.items()), is_of_audits)

    def charts(self) -> QuerySet[Chart]:
        """Return the charts, oldest first."""
        queue_of = queries.audit_queue if self.is_of_audits else queries.queue
        every_chart = queue_of(User(pk=self.user_id), Project(pk=self.project_id))
        return worklist.apply_filters(self.project_id, every_chart, dict(self.filters))


class ListedChart(NamedTuple):
    """One row of the pane."""

    url: str
    name: str
    status: str  # empty for a chart that is not started
    date: datetime.date | None
    is_open: bool  # whether this is the chart on the screen


def filters_session_key(project: Project) -> str:
    """Return the key under which the session keeps the filters of the coder's queue."""
    return f"coding-filters-{project.pk}"


def claim_next_chart(request: SignedInRequest) -> Chart | None:
    """Claim and return the first chart in the coder's queue, or return None if none is free."""
    return claims.claim_first_kept(request.user, request.project.pk, _first_free(CodersQueue.of(request)))


def queue_context(request: SignedInRequest, open_chart: Chart | None) -> dict[str, Any]:
    """Return the pane's context: what is waiting, and what the coder last finalized.

    While the `open_chart` has an audit, what is waiting is the other audits.
    """
    queue = CodersQueue.of(request, is_of_audits=bool(open_chart and open_chart.audit_id))
    waiting = _first_in_queue(queue).instances()
    if answered := [chart for chart in waiting if chart.question_id]:
        prefetch_related_objects(answered, "question")
    recent = _latest_finalized(queue.user_id, queue.project_id).instances()
    next_url = reverse("coding:next", args=[queue.project_id])
    return {
        "next_url": next_url,
        "waiting": counting.limited(_waiting(queue).count()),
        "is_auditing": queue.is_of_audits,
        "is_filtered": bool(queue.filters),
        "on_hold": _on_hold(queue.user_id, queue.project_id).count(),
        "listed_charts": [_as_listed(chart, next_url, open_chart) for chart in [*reversed(recent), *waiting]],
    }


def _as_listed(chart: Any, next_url: str, open_chart: Chart | None) -> ListedChart:
    status = chart.status
    return ListedChart(
        url=f"{next_url}{chart.pk}/",
        name=shown_identifier(chart.identifier),
        status="" if status == ChartStatus.NOT_STARTED else status.label,
        date=chart.date,
        is_open=chart == open_chart,
    )


@built_once
def _first_free(queue: CodersQueue) -> QuerySet[Chart]:
    return claims.first_unlocked(queue.charts())


@built_once
def _first_in_queue(queue: CodersQueue) -> QuerySet[Chart]:
    return queue.charts().annotate(identifier=F("encounter__identifier"))[:QUEUE_ROWS_SHOWN]


@built_once
def _waiting(queue: CodersQueue) -> QuerySet[Chart, Any]:
    return counting.ids_up_to_limit(queue.charts())


@built_once
def _on_hold(user_id: int, project_id: int) -> QuerySet[Chart, Any]:
    return worklist.charts_in_state(User(pk=user_id), Project(pk=project_id), "held").order_by().values_list("pk")


@built_once
def _latest_finalized(user_id: int, project_id: int) -> QuerySet[Chart]:
    theirs = queries.finalised(User(pk=user_id), Project(pk=project_id)).filter(finalisation__created_by=user_id)
    return theirs.annotate(identifier=F("encounter__identifier")).order_by("-finalisation")[:_RECENT_SHOWN]
