"""The worklist: a project's charts, with filters that can also narrow a coder's queue at the desk.

A chart is an encounter at the coders' desk, which is the coder's page. The queue is the charts that the desk hands a
coder in turn, and the session keeps its filters.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from coding import worklist
from coding.forms import WorklistForm
from coding.models import Chart, CodeDecision
from coding.views.queue import filters_session_key
from webapp import counting
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.notes import readings
from webapp.notes.queries import service_names
from webapp.review.saves import with_notes_kept

_ON_A_PAGE = 25


@project_view(Role.CODER, *OVERSEERS)
@with_notes_kept
def worklist_page(request: SignedInRequest, project: Project) -> HttpResponse:
    """List the charts that match the filters.

    Two buttons post here. "Filter" posts so that a patient's id stays out of URLs, and filters without one then go
    into the address. "Code these" makes the filters those of the coder's queue, and opens the desk.
    """
    pressed_filter = "filter" in request.POST
    # A new filter replaces the queue's, and so does the link "Show all", which has `unfiltered` in its address.
    if pressed_filter or "unfiltered" in request.GET:
        request.session.pop(filters_session_key(project), None)
    form = WorklistForm(_requested_filters(request), services=service_names(project.pk))
    if not form.is_valid():
        return _render_list(request, form, Chart.objects.none())
    filters = form.cleaned_data
    if pressed_filter and not filters["identifier"]:
        return redirect(f"{request.path}?{_as_query_string(filters)}")
    pressed_code_these = request.method == "POST" and not pressed_filter
    if pressed_code_these:
        queue_filters = {name: str(filters[name]) for name in worklist.QUEUE_FILTERS if filters[name]}
        request.session[filters_session_key(project)] = queue_filters
        return redirect("coding:next", project.pk)
    charts = worklist.charts_in_state(request.user, project, filters["state"])
    return _render_list(request, form, worklist.apply_filters(project.pk, charts, filters))


def _requested_filters(request: SignedInRequest) -> Mapping[str, Any]:
    """Return the filters that were posted, or else those in the address, or else those of the coder's queue."""
    if "filter" in request.POST:
        return request.POST
    has_filters_in_address = bool(request.GET.keys() - {"page"})
    if has_filters_in_address:
        return request.GET
    return request.session.get(filters_session_key(request.project), {})


def _as_query_string(filters: Mapping[str, Any]) -> str:
    """Write the filters that are set. It is never empty, as a bare address would take the queue's filters."""
    filled_in = {name: value for name, value in filters.items() if value}
    return urlencode(filled_in or {"state": ""})


def _render_list(request: SignedInRequest, form: WorklistForm, charts: QuerySet[Chart]) -> HttpResponse:
    """Render one page of the charts, and audit that the user saw their patients."""
    # PostgreSQL takes far longer to plan one query with all these joins than to run several.
    charts = charts.prefetch_related("encounter__patient", "question", "claimed_by", "finalisation__created_by")
    # A list that is filtered by an identifier turns its pages by POST too.
    page_number = request.POST.get("page") if request.POST else request.GET.get("page")
    page = counting.page_of(charts, _ON_A_PAGE, page_number)
    readings.record_patients_shown(request.user, request.project.pk, (chart.encounter.patient_id for chart in page))
    final_codes = _final_codes(page)
    context = {
        "form": form,
        "page": page,
        "rows": [(chart, final_codes.get(chart.finalisation_id, [])) for chart in page],
        "now": timezone.now(),
    }
    return render(request, "coding/worklist.html", context)


def _final_codes(charts: Iterable[Chart]) -> dict[int | None, list[str]]:
    """Return the codes of those charts that are finalized, in order, by the finalisation's id."""
    finalisation_ids = [chart.finalisation_id for chart in charts]
    # Only an assigned code has a position. The other decisions are suggestions that were not taken.
    assigned = CodeDecision.objects.filter(finalisation__in=finalisation_ids, position__isnull=False)
    codes: dict[int | None, list[str]] = defaultdict(list)
    for finalisation_id, code in assigned.order_by("pk").values_list("finalisation", "code"):
        codes[finalisation_id].append(code)
    return codes
