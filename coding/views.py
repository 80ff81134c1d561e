from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from coding import actions, queries
from coding.curves import plots
from coding.forms import DecisionForm, FinishForm, TrainingForm
from coding.models import MODEL_USE, Chart
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned, refusals_on, submitted
from webapp.jobs.models import Job
from webapp.notes import blinding
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight, open_note
from webapp.registry.models import Kind, ModelVersion, activation_in_force
from webapp.review import claims
from webapp.review.work import QUEUE_SHOWN


@project_view(*OVERSEERS)
def overview(request: Request, project: Project) -> HttpResponse:
    form = submitted(TrainingForm, request)
    if form.is_valid():
        with refusals_on(form):
            actions.start_training(request.user, project, **form.cleaned_data)
            return redirect("coding:overview", project.pk)
    activation = activation_in_force(project.pk, MODEL_USE)
    finished = queries.charts(request.user, project).exclude(finished_at=None).order_by("-finished_at")
    page = Paginator(finished.select_related("encounter", "finished_by"), 20).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "some_hidden": blinding.is_blind_to_anyone(request.user, project.pk),
        "jobs": Job.objects.filter(project=project).needing_attention("terminology_model", "train_coding", "suggest"),
        "active": activation and activation.version,
        "unread": activation and queries.unread_notes(project.pk, activation.version).count(),
        "versions": ModelVersion.objects.filter(project=project, kind=Kind.CODING),
        "coded": queries.teaching_notes(project.pk).values("encounter").distinct().count(),
        "waiting": queries.unfinished(request.user, project).count(),
        "page": page,
        "finished": [(chart, [line for line in queries.lines(chart) if line.is_accepted]) for chart in page],
    }
    return render(request, "coding/overview.html", context)


@project_view(*OVERSEERS)
def training_curves(request: Request, project: Project, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, project=project, kind="train_coding", pk=job_id)
    return render(request, "coding/training.html", {"job": job, **plots(job.cursor.get("curve", []))})


@project_view(*OVERSEERS)
def model_page(request: Request, project: Project, version_id: int) -> HttpResponse:
    version = get_object_or_404(ModelVersion, project=project, kind=Kind.CODING, pk=version_id)
    figures = version.figures
    compared = [
        ("Blended, as coders see it", figures),
        ("CoRelation alone", figures.get("corelation")),
    ]
    context = {"version": version, "compared": compared, **plots(figures.get("curve", []))}
    return render(request, "coding/model.html", context)


@project_view(Role.LEAD)
@require_POST
def from_terminology(request: Request, project: Project) -> HttpResponse:
    return redirect(actions.start_from_terminology(request.user, project))


@project_view(Role.LEAD)
@require_POST
def use_model(request: Request, project: Project, version_id: int) -> HttpResponse:
    actions.suggest_with(request.user, project, get_object_or_404(ModelVersion, project=project, pk=version_id))
    return redirect("coding:overview", project.pk)


@project_view(Role.CODER)
def next_chart(request: Request, project: Project) -> HttpResponse:
    if chart := claims.claim_first(request.user, project.pk, queries.queue(request.user, project)):
        return redirect("coding:chart", project.pk, chart.pk)
    return render(request, "coding/desk.html", _queue(request, project))


@project_view(Role.CODER, *OVERSEERS)
def chart_page(request: Request, project: Project, chart_id: int) -> HttpResponse:
    chart = _chart(request, project, chart_id)
    mine = Role.CODER in request.roles and claims.move_to(
        request.user, project.pk, chart, Chart.objects.filter(project=project)
    )
    lines = queries.lines(chart)
    evidence = [(f"s{line.suggestion.pk}", span) for line in lines for span in line.suggestion.evidence]
    notes = [
        open_note(
            request.user,
            note,
            [Highlight(s["start"], s["end"], k) for k, s in evidence if s["note"] == note.pk],
        )
        for note in Note.objects.current(project.pk).filter(encounter=chart.encounter_id).with_people().in_date_order()
    ]
    texts = {opened.note.pk: opened.note.text for opened in notes}
    context = {
        "chart": chart,
        "mine": mine,
        "may_decide": mine and not chart.finished_at,
        "lines": [(line, _quotes(line.suggestion.evidence, texts)) for line in lines],
        "notes": notes,
        "note": notes[-1].note,
        "newest_note_seen": max(texts),
    }
    return render(request, "coding/desk.html", _queue(request, project) | context)


@project_view(Role.CODER)
@require_POST
def decide(request: Request, project: Project, chart_id: int, suggestion_id: int) -> HttpResponse:
    chart = _chart(request, project, chart_id)
    suggestion = get_object_or_404(chart.suggestions, pk=suggestion_id)
    decision = actions.decide(request.user, suggestion, **cleaned(DecisionForm(request.POST)))
    if not request.htmx:
        return redirect("coding:chart", project.pk, chart.pk)
    messages.success(request, f"{decision.get_outcome_display()} {decision.code}.")
    context = {"chart": chart, "line": queries.Line(suggestion, decision), "may_decide": True}
    return render(request, "coding/decided.html", context)


@project_view(Role.CODER)
@require_POST
def finish(request: Request, project: Project, chart_id: int) -> HttpResponse:
    actions.finish(request.user, _chart(request, project, chart_id), **cleaned(FinishForm(request.POST)))
    messages.success(request, "Finished the encounter.")
    return redirect("coding:next", project.pk)


@project_view(Role.CODER)
@require_POST
def reopen(request: Request, project: Project, chart_id: int) -> HttpResponse:
    actions.reopen(request.user, _chart(request, project, chart_id))
    return redirect("coding:chart", project.pk, chart_id)


def _chart(request: Request, project: Project, chart_id: int) -> Chart:
    return get_object_or_404(queries.charts(request.user, project), pk=chart_id)


def _quotes(evidence: list[dict[str, int]], texts: dict[int, str]) -> list[str]:
    quotes = [texts[span["note"]][span["start"] : span["end"]] for span in evidence if span["note"] in texts]
    return list({quote.lower(): quote for quote in quotes}.values())


def _queue(request: Request, project: Project) -> dict[str, Any]:
    queue = queries.queue(request.user, project)
    finished = queries.charts(request.user, project).filter(finished_by=request.user)
    return {
        "left": queue.count(),
        "some_hidden": blinding.is_blind_to_anyone(request.user, project.pk),
        "queue": queue.select_related("encounter")[:QUEUE_SHOWN],
        "recent": finished.select_related("encounter").order_by("-finished_at")[:3],
    }
