"""The page on which confirmed cases are moved through the stages of recruitment.

A case is a `Candidate` whom an abstractor has confirmed, and its `confirmation` is that decision. A step is one move or
comment. The overseers are the project's leads and viewers.
"""

import re
from collections import Counter

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.screening import queries
from annotation.screening.actions import recruiting
from annotation.screening.forms import RecruitForm
from annotation.screening.models import Candidate, Stage
from annotation.screening.views.patients import ON_A_PAGE, narrow_to_search_results
from annotation.studies.access import study_view
from annotation.studies.models import Study
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned_data_or_refuse
from webapp.notes import readings
from webapp.notes.models import Note
from webapp.review import saves

# Each case has a row of the form, whose inputs are named like "stage-12", "comment-12" and "after-12" by its id.
_STAGE_OR_COMMENT_INPUT = re.compile(r"(?:stage|comment)-(?P<candidate_id>[0-9]{1,18})")


@study_view(Role.ABSTRACTOR, *OVERSEERS)
@saves.with_notes_kept
def recruitment(request: SignedInRequest, study: Study) -> HttpResponse:
    """List the cases, or those at the stage that `?stage=` names, with the latest confirmed first."""
    cases = queries.cases(request.user, study)
    count_by_stage = Counter(dict(cases.values_list("stage").annotate(Count("pk"))))
    chosen_stage = next((stage for stage in Stage if stage == request.GET.get("stage")), None)
    listed = narrow_to_search_results(request, cases.filter(stage=chosen_stage) if chosen_stage else cases)
    listed = listed.select_related("study", "patient", "confirmation", "decision__question")
    # Every case has a confirmation. Saying so keeps PostgreSQL from walking past all the other patients first.
    listed = (
        listed.filter(confirmation__isnull=False).order_by("-confirmation_id").prefetch_related("steps__created_by")
    )
    page = Paginator(listed, ON_A_PAGE).get_page(request.GET.get("page"))
    readings.record_patients_shown(request.user, study.project_id, (case.patient_id for case in page))
    context = {
        "study": study,
        "stage": chosen_stage,
        "stages": [(stage, count_by_stage[stage]) for stage in Stage],
        "total": count_by_stage.total(),
        "page": page,
        "rows": [(case, recruiting.next_stages(case)) for case in page],
        "died": _patients_who_have_died(list(page)),
        "may_recruit": bool(request.roles & {Role.ABSTRACTOR, Role.LEAD}),
    }
    return render(request, "screening/recruitment.html", context)


def _patients_who_have_died(cases: list[Candidate]) -> set[int]:
    """Return the ids of the patients whose death is recorded, either on their own row or on one of their notes."""
    notes = Note.objects.filter(patient__in=[case.patient_id for case in cases], is_current=True, died=True)
    return set(notes.values_list("patient", flat=True)) | {case.patient_id for case in cases if case.patient.has_died}


@study_view(Role.ABSTRACTOR, Role.LEAD)
@require_POST
def recruit(request: SignedInRequest, study: Study) -> HttpResponse:
    """Save each row that has a new stage or a comment, unless the page has sent this same save before.

    The page is one form, so that moving one patient loses no comment on another.
    """
    summaries = []
    with saves.once(request) as is_new:
        for candidate_id in _filled_in_rows(request.POST):
            candidates = queries.visible_candidates(request.user, study).select_related("patient")
            case = get_object_or_404(candidates, pk=candidate_id)
            row = {name: request.POST.get(f"{name}-{candidate_id}") for name in RecruitForm.base_fields}
            sent = cleaned_data_or_refuse(RecruitForm(row))
            if is_new:
                # A move is refused if the case has a newer step than the last one that its row showed.
                recruiting.recruit(request.user, case, sent["stage"], sent["comment"], step_id_seen=sent["after"])
            if sent["stage"]:
                summaries.append(f"{case.patient} is marked {Stage(sent['stage']).label.lower()}")
            else:
                summaries.append(f"the comment on {case.patient}")
    messages.success(request, f"Saved: {', and '.join(summaries)}." if summaries else "There was nothing to save.")
    # The query string is passed on, so that the list comes back at the same stage and page.
    return redirect(reverse("screening:recruitment", args=[study.project_id, study.pk], query=request.GET))


def _filled_in_rows(posted: QueryDict) -> list[str]:
    """Return the ids of the candidates for whom a stage or a comment was sent."""
    candidate_ids = set()
    for name, value in posted.items():
        match = _STAGE_OR_COMMENT_INPUT.fullmatch(name)
        if match and value:
            candidate_ids.add(match["candidate_id"])
    return sorted(candidate_ids)
