"""The lead's pages: models, how their suggestions fare, and the final codes.

A version is one of the project's models. The code book is the model that needs no training, and follows ICD-10-CM's
index and guidelines. CoRelation is the model that is trained. The overseers are the project's leads and viewers.
`show_refusals_on` catches an action's refusal and puts it on the form, so the view goes on to show the page again.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from coding import dashboard, queries, worklist
from coding.actions import suggesting, training
from coding.audits.accuracy import accuracy_by_coder
from coding.corrections.offers import count_offers
from coding.counts import CodingTotals, counts_of, trained_models
from coding.curves import lay_out_curves
from coding.forms import CodingTrainingForm, DashboardForm
from coding.learning.outcomes import describe_last_retraining
from coding.learning.schedule import retraining_schedule
from coding.models import MODEL_USE, CodingAudit, Comparison, is_paused
from coding.training_cursor import TrainingCursor
from webapp import counting
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import form_for_request, show_refusals_on
from webapp.jobs.models import Job
from webapp.notes.counts.showing import Counted
from webapp.registry.models import Activation, ModelKind, ModelPurpose, ModelVersion, ModelVersionQuerySet

_JOBS = ("list_encounters", "upgrade_coding", "prepare_terminology", "train_coding", "compare_coding", "suggest")


@project_view(*OVERSEERS)
def overview(request: SignedInRequest, project: Project) -> HttpResponse:
    """Show the project's coding models and the state of its worklist, and start a training when its form is sent."""
    trained = trained_models(project)
    # The training form starts from the settings of the last model that was trained through it.
    by_hand = trained.exclude(created_by=None).first()
    last_used = {name: by_hand.settings[name] for name in ("preset", "minutes")} if by_hand else {}
    form = form_for_request(CodingTrainingForm, request, initial=last_used)
    if form.is_valid():
        with show_refusals_on(form):
            training.start_training(request.user, project, **form.cleaned_data)
            return redirect("coding:overview", project.pk)
    # An activation records that a model was put to use. The latest is in force, and the last other model before it is
    # the one that the lead can roll back to.
    activations = Activation.objects.filter(project=project, use=MODEL_USE).select_related("version").order_by("-pk")
    active_version = next((activation.version for activation in activations), None)
    earlier_versions = (activation.version for activation in activations if activation.version != active_version)
    counted = counts_of(project).counts_visible_to(request.user, CodingTotals)
    context = {
        "form": form,
        "jobs": Job.objects.filter(project=project).needing_attention(*_JOBS),
        "active": active_version,
        "previous": next(earlier_versions, None),
        "pending": counting.count_up_to_limit(queries.without_suggestions(project.pk)) if active_version else None,
        "is_paused": is_paused(project.pk),
        "has_code_book": _versions(project).of_kind(ModelKind.CODE_BOOK).exists(),
        "versions": _versions(project),
        "comparison": Comparison.objects.filter(project=project).select_related("candidate", "baseline").last(),
        "counted": counted,
        "coded": counted.counts.coded,
        "retraining_hold": retraining_schedule(project).hold,
        "last_retraining": describe_last_retraining(project.pk),
        "offer_count": count_offers(request.user, project) if Role.LEAD in request.roles else 0,
        "is_retraining": trained.exists(),
        "finalised_since": counted.counts.finalised_since_training,
        "waiting": counting.count_up_to_limit(queries.charts_left_to_code(request.user, project)),
        "held": worklist.charts_in_state(request.user, project, state="held").count(),
        "finalised": counted.counts.finalised,
    }
    return render(request, "coding/overview.html", context)


@project_view(*OVERSEERS)
def dashboard_page(request: SignedInRequest, project: Project) -> HttpResponse:
    """Show how suggestions fared in the finalized encounters that the form's filters keep."""
    form = DashboardForm(request.GET, among={"version": _versions(project)})
    filters = form.cleaned_data if form.is_valid() else {}
    # The page links to the worklist with the same filters. An address needs them as text, so they are taken as sent.
    filters_as_sent = {name: request.GET[name] for name, value in filters.items() if value}
    context: dict[str, Any] = {"form": form, "finalised_query": urlencode({"state": "finalised", **filters_as_sent})}
    if any(filters.values()):
        charts = worklist.apply_filters(project.pk, queries.finalised(request.user, project), filters)
        counted = Counted(dashboard.figures_of_charts(charts, filters.get("version")))
    else:
        counted = counts_of(project).counts_visible_to(request.user, dashboard.DashboardFigures)
    context |= {"counted": counted, **counted.counts._asdict(), **dashboard.TICKS}
    context["accuracy"] = accuracy_by_coder(_audits_finalised_between(request, filters))
    return render(request, "coding/dashboard.html", context)


def _audits_finalised_between(request: SignedInRequest, filters: Mapping[str, Any]) -> QuerySet[CodingAudit]:
    """Return the audits of the work that was first finalized between the dashboard's dates."""
    audits = queries.audits(request.user, request.project)
    if filters.get("since"):
        audits = audits.filter(first__created_at__date__gte=filters["since"])
    if filters.get("until"):
        audits = audits.filter(first__created_at__date__lte=filters["until"])
    return audits


@project_view(*OVERSEERS)
def training_curves(request: SignedInRequest, project: Project, job_id: int) -> HttpResponse:
    """Show a training job's learning curves, as far as it has come."""
    job = get_object_or_404(Job, project=project, kind="train_coding", pk=job_id)
    saved_progress = job.cursor_as(TrainingCursor)
    return render(request, "coding/training.html", {"job": job, **lay_out_curves(saved_progress.curve)})


@project_view(*OVERSEERS)
def model_page(request: SignedInRequest, project: Project, version_id: int) -> HttpResponse:
    """Show one model's figures and learning curves. The code book has neither."""
    version = get_object_or_404(_versions(project), pk=version_id)
    figures = version.figures
    figures_by_name = {
        "Blended, as coders see it": figures,
        "CoRelation alone": figures.get("corelation"),
        # Only a model that started from the code book was compared with it.
        "The code book, before this training": figures.get("shipped"),
    }
    compared = [(name, scores) for name, scores in figures_by_name.items() if scores]
    context = {"version": version, "compared": compared, **lay_out_curves(figures.get("curve", []))}
    return render(request, "coding/model.html", context)


@project_view(Role.LEAD)
@require_POST
def add_code_book(request: SignedInRequest, project: Project) -> HttpResponse:
    """Start the job that adds the code book to the project's models, and show that job's page."""
    job = training.start_adding_code_book(request.user, project)
    return redirect(job)


@project_view(Role.LEAD)
@require_POST
def pause(request: SignedInRequest, project: Project) -> HttpResponse:
    suggesting.pause(request.user, project)
    messages.success(request, "Paused. Coders keep the suggestions that they have.")
    return redirect("coding:overview", project.pk)


@project_view(Role.LEAD)
@require_POST
def resume(request: SignedInRequest, project: Project) -> HttpResponse:
    suggesting.resume(request.user, project)
    messages.success(request, "Resumed.")
    return redirect("coding:overview", project.pk)


@project_view(Role.LEAD)
@require_POST
def suggest_again(request: SignedInRequest, project: Project) -> HttpResponse:
    suggesting.suggest_again(request.user, project)
    messages.success(request, "Every unfinished encounter gets new suggestions. Coders’ decisions are unchanged.")
    return redirect("coding:overview", project.pk)


@project_view(Role.LEAD)
@require_POST
def compare(request: SignedInRequest, project: Project, version_id: int) -> HttpResponse:
    """Start the job that compares this model with the one in use, and show that job's page."""
    version = get_object_or_404(_versions(project), pk=version_id)
    job = training.start_comparison(request.user, project, version)
    return redirect(job)


@project_view(Role.LEAD)
@require_POST
def use_model(request: SignedInRequest, project: Project, version_id: int) -> HttpResponse:
    version = get_object_or_404(_versions(project), pk=version_id)
    suggesting.suggest_with(request.user, project, version)
    messages.success(request, f"Version {version.number} now makes the suggestions. Coders’ decisions are unchanged.")
    return redirect("coding:overview", project.pk)


def _versions(project: Project) -> ModelVersionQuerySet:
    return ModelVersion.objects.filter(project=project, kind=ModelPurpose.CODING)
