from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.screening import actions, queries
from annotation.screening.forms import DecisionForm, TrainingForm
from annotation.screening.models import Candidate, Outcome, activation_of
from annotation.studies.models import Study
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned, refusals_on, submitted
from webapp.jobs.models import Job
from webapp.notes import blinding
from webapp.notes.models import Note
from webapp.notes.queries import coded_notes, notes_coded_as
from webapp.notes.viewer import open_note, term_highlights
from webapp.registry.models import Kind, ModelVersion
from webapp.review import claims
from webapp.review.work import QUEUE_SHOWN


@project_view(*OVERSEERS)
def overview(request: Request, project: Project, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    form = submitted(TrainingForm, request)
    if form.is_valid():
        with refusals_on(form):
            return redirect(actions.start_training(request.user, study, form.cleaned_data["recall"] / 100))
    activation = activation_of(study)
    candidates = queries.candidates(request.user, study)
    listed = candidates.select_related("patient", "decision__created_by").order_by("is_waiting", "-score", "pk")
    context = {
        "study": study,
        "form": form,
        "some_hidden": blinding.is_blind_to_anyone(request.user, project.pk),
        "jobs": Job.objects.filter(project=project).needing_attention("train_screening", "screen"),
        "active": activation and activation.version,
        "unscreened": activation and queries.unscreened(study, activation.version).count(),
        "versions": ModelVersion.objects.filter(project=project, kind=Kind.SCREENING),
        "cases": notes_coded_as(project.pk, study.code_patterns).count(),
        "coded": coded_notes(project.pk).count(),
        "notes": queries.results(study).aggregate(screened=Count("pk"), flags=Count("pk", filter=Q(flagged=True))),
        "patients": candidates.aggregate(
            waiting=Count("pk", filter=Q(is_waiting=True)),
            cases=Count("pk", filter=Q(decision__outcome=Outcome.CASE)),
        ),
        "page": Paginator(listed, 20).get_page(request.GET.get("page")),
    }
    return render(request, "screening/overview.html", context)


@project_view(Role.LEAD)
@require_POST
def use_model(request: Request, project: Project, study_id: int, version_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    actions.screen_with(request.user, study, get_object_or_404(ModelVersion, project=project, pk=version_id))
    return redirect("screening:overview", project.pk, study.pk)


@project_view(Role.ABSTRACTOR)
def next_candidate(request: Request, project: Project, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    if candidate := claims.claim_first(request.user, project.pk, queries.queue(request.user, study)):
        return redirect("screening:candidate", project.pk, study.pk, candidate.pk)
    return render(request, "screening/desk.html", _queue(request, study))


@project_view(Role.ABSTRACTOR, *OVERSEERS)
def candidate_page(request: Request, project: Project, study_id: int, candidate_id: int) -> HttpResponse:
    study, candidate = _candidate(request, project, study_id, candidate_id)
    mine = Role.ABSTRACTOR in request.roles and claims.move_to(
        request.user, project.pk, candidate, Candidate.objects.filter(study=study)
    )
    flags = list(queries.flags(study).filter(note__patient=candidate.patient_id).select_related("version"))
    # A decided patient still shows what the decision rested on, whatever today's model makes of it.
    decided_on = candidate.decision.notes.values_list("pk", flat=True) if candidate.decision else []
    shown = Note.objects.filter(pk__in=[*(flag.note_id for flag in flags), *decided_on]).with_people()
    notes = [open_note(request.user, note, term_highlights(note, study.terms)) for note in shown.in_date_order()]
    if not notes:
        return redirect("screening:next", project.pk, study.pk)
    context = {
        "candidate": candidate,
        "may_decide": mine,
        "notes": notes,
        "note": notes[-1].note,
        "mentions": sum(len(opened.highlights) for opened in notes),
        "version": flags and flags[0].version,
    }
    return render(request, "screening/desk.html", _queue(request, study) | context)


@project_view(Role.ABSTRACTOR)
@require_POST
def decide(request: Request, project: Project, study_id: int, candidate_id: int) -> HttpResponse:
    study, candidate = _candidate(request, project, study_id, candidate_id)
    decision = actions.decide(request.user, candidate, **cleaned(DecisionForm(request.POST)))
    messages.success(request, f"Saved: {decision.get_outcome_display()}.")
    return redirect("screening:next", project.pk, study.pk)


def _candidate(request: Request, project: Project, study_id: int, candidate_id: int) -> tuple[Study, Candidate]:
    study = get_object_or_404(Study, project=project, pk=study_id)
    return study, get_object_or_404(queries.candidates(request.user, study), pk=candidate_id)


def _queue(request: Request, study: Study) -> dict[str, Any]:
    queue = queries.queue(request.user, study)
    decided = queries.candidates(request.user, study).filter(decision__created_by=request.user, is_waiting=False)
    return {
        "study": study,
        "left": queue.count(),
        "some_hidden": blinding.is_blind_to_anyone(request.user, study.project_id),
        "queue": queue.select_related("patient")[:QUEUE_SHOWN],
        "recent": decided.select_related("patient", "decision").order_by("-decision_id")[:3],
    }
