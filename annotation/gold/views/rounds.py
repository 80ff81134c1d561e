"""The lead's pages."""

from collections import Counter

from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.gold import results
from annotation.gold.actions import rounds
from annotation.gold.forms import RoundForm
from annotation.gold.models import Round
from annotation.studies.models import Study
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS, people_with
from webapp.forms import refusals_on, submitted


@project_view(*OVERSEERS)
def round_list(request: Request, project: Project, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    counted = Round.objects.filter(study=study).annotate(
        notes=Count("sample", distinct=True),
        needed=Count("sample__seats"),
        given=Count("sample__seats", filter=Q(sample__seats__rating__isnull=False)),
    )
    return render(request, "gold/rounds.html", {"study": study, "rounds": counted.order_by("-number")})


@project_view(Role.LEAD)
def new_round(request: Request, project: Project, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    physicians = people_with(Role.PHYSICIAN, project.pk)
    form = submitted(RoundForm, request, physicians=physicians)
    if form.is_valid():
        with refusals_on(form):
            return redirect("jobs:job", project.pk, rounds.start(request.user, study, **form.options()).job_id)
    return render(request, "gold/new_round.html", {"study": study, "form": form, "physicians": physicians})


@project_view(*OVERSEERS)
def round_page(request: Request, project: Project, round_id: int) -> HttpResponse:
    round = get_object_or_404(Round, study__project=project, pk=round_id)
    context: dict[str, object] = {"round": round, "study": round.study}
    if results.may_see(request.user, round):
        notes = results.rated_notes(round)
        context |= {
            "notes": notes,
            "complete": Counter(note.complete for note in notes),
            "partial": Counter(note.partial for note in notes),
            "fully_rated": sum(note.fully_rated for note in notes),
        }
    return render(request, "gold/round.html", context)


@project_view(Role.LEAD)
@require_POST
def close(request: Request, project: Project, round_id: int) -> HttpResponse:
    round = get_object_or_404(Round, study__project=project, pk=round_id)
    rounds.close(request.user, round)
    return redirect(round)
