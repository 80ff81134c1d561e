"""The lead's view of case finding, and its settings.

In case finding, screening flags the notes that may show a study's condition, and abstractors decide which of their
patients, the candidates, are cases. The overseers, who can see the overview, are the project's leads and viewers.
"""

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from annotation.screening import exports, queries
from annotation.screening.actions import screening
from annotation.screening.counts import CaseFindingCounts, counts_of
from annotation.screening.flagging import flagging_of
from annotation.screening.flow_drawing import flow_as_svg
from annotation.screening.forms import ScreeningSetupForm
from annotation.screening.models import setup_of
from annotation.studies.access import study_view
from annotation.studies.models import Study
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.counting import count_up_to_limit
from webapp.downloads import download, download_whole
from webapp.forms import show_refusals_on
from webapp.jobs.models import Job, JobStatus
from webapp.notes import readings
from webapp.notes.counts.showing import Counted

_PATIENTS_SHOWN = 10


@study_view(*OVERSEERS)
def overview(request: SignedInRequest, study: Study) -> HttpResponse:
    """Show the study's flow diagram, how its notes are flagged, its jobs and the first patients in its queue."""
    setup = setup_of(study)
    # A job needs attention if it is under way, or was the last of its kind to end and failed. The jobs are read before
    # the counts, so that one which ends in between is still shown, and then has the page opened again.
    jobs = Job.objects.filter(project=study.project_id).needing_attention("screen", "learn", "email")
    candidates = queries.visible_candidates(request.user, study)
    listed = candidates.select_related("study", "patient", "decision__created_by", "decision__question")
    # This is the order of the queue. The standings that need a decision have the lowest numbers.
    first_candidates = list(listed.order_by("standing", "-score", "pk")[:_PATIENTS_SHOWN])
    readings.record_patients_shown(
        request.user, study.project_id, (candidate.patient_id for candidate in first_candidates)
    )
    waiting = candidates.filter(queries.IS_WAITING)
    overdue = waiting.filter(waiting_since__lt=timezone.now() - setup.deadline)
    counted = counts_of(study).counts_to_show(CaseFindingCounts)
    context = {
        "study": study,
        "setup": setup,
        "flagging": flagging_of(study),
        "jobs": jobs,
        "counted": counted,
        "unscreened": 0 if _has_been_screened_since(study, counted) else counted.counts.unscreened,
        "with_unread_part": counted.counts.with_unread_part,
        "flow": counted.counts.flow,
        "has_run_dry": counted.counts.has_run_dry,
        # Each order is that of an index.
        "waiting": count_up_to_limit(waiting.order_by("standing")),
        "overdue": count_up_to_limit(overdue.order_by("waiting_since")),
        "page": first_candidates,
    }
    return render(request, "screening/overview.html", context)


def _has_been_screened_since(study: Study, counted: Counted[CaseFindingCounts]) -> bool:
    """Say whether a screening has run to its end since these counts were made, and so done what they found waiting."""
    finished = Job.objects.filter(project=study.project_id, kind="screen", status=JobStatus.DONE)
    return bool(counted.kept and counted.is_behind and finished.filter(ended_at__gt=counted.kept.counted_at).exists())


@study_view(Role.LEAD)
@require_POST
def start_screening(request: SignedInRequest, study: Study) -> HttpResponse:
    screening.start_screening(request.user, study)
    return redirect("screening:overview", study.project_id, study.pk)


@study_view(Role.LEAD)
def settings_page(request: SignedInRequest, study: Study) -> HttpResponse:
    """Show and save the queue's settings."""
    form = ScreeningSetupForm(request.POST or None, study)
    if form.is_valid():
        # `up_to_date` refuses to save over a change that was made since the page was opened.
        with show_refusals_on(form), form.up_to_date(request.user):
            screening.change_setup(request.user, study, **form.cleaned_data)
            messages.success(request, "Saved the settings.")
            return redirect("screening:overview", study.project_id, study.pk)
    return render(request, "screening/settings.html", {"study": study, "form": form})


@study_view(*OVERSEERS)
def export_flow(request: SignedInRequest, study: Study) -> HttpResponse:
    """Download the flow diagram as a picture. A file cannot say that its counts are behind, so they never are."""
    name = f"{study} flow diagram"
    return download_whole(flow_as_svg(name, counts_of(study).present_counts(CaseFindingCounts).flow), name, "svg")


@study_view(Role.LEAD)
def export_log(request: SignedInRequest, study: Study, format: str) -> StreamingHttpResponse:
    """Download the screening log, which has a row for each decision and for each patient who waits for one."""
    return download(exports.log_lines(request.user, study, format), f"{study} screening log", format)


@study_view(Role.LEAD)
def export_cohort(request: SignedInRequest, study: Study, format: str) -> StreamingHttpResponse:
    """Download the cohort, which has a row for each confirmed case."""
    return download(exports.cohort_lines(request.user, study, format), f"{study} cohort", format)
