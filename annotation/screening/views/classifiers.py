"""Training classifiers, and choosing one with its target recall."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.gold.models import GoldSet
from annotation.screening import queries, sources
from annotation.screening.actions import screening, training
from annotation.screening.chart import recall_chart
from annotation.screening.forms import LabelsForm, TrainingForm, UseForm
from annotation.screening.models import Source, Training, setup_of
from annotation.studies.access import study_view
from annotation.studies.models import Study
from ml.screening.settings import FEWEST_PATIENTS
from webapp.accounts.access import Request
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned, on_disk, refusals_on, submitted
from webapp.jobs.models import Job
from webapp.notes.models import Note
from webapp.registry.models import Kind, ModelVersion


@study_view(*OVERSEERS)
def classifiers(request: Request, study: Study) -> HttpResponse:
    counts = {source: [side.count() for side in sources.labelled(study, source)] for source in Source}
    gold_sets = GoldSet.objects.filter(study=study)
    initial = {"source": next((s for s in Source if counts[s][0]), Source.CODES), "gold_set": gold_sets.last()}
    form = submitted(TrainingForm, request, among={"gold_set": gold_sets}, initial=initial)
    if form.is_valid():
        with refusals_on(form):
            return redirect(training.start_training(request.user, study, **form.cleaned_data))
    versions, active = list(_versions(study)), queries.version_in_use(study)
    # Of the models that learned by themselves, only this study's latest is worth going back to.
    latest = next((v for v in versions if v.settings.get("learning") and v.settings["study"] == study.pk), None)
    context = {
        "study": study,
        "form": form,
        "counts": [(source.label, *counts[source]) for source in Source],
        "fewest": FEWEST_PATIENTS,
        "jobs": Job.objects.filter(project=study.project_id).needing_attention("train_screening"),
        "active": active,
        "versions": [
            (version, _point(version, setup_of(study).recall if version == active else None))
            for version in versions
            if version in (latest, active) or version.copied_from_id or not version.settings.get("learning")
        ],
        "trainings": Training.objects.filter(study=study).defer("figures").order_by("-pk"),
    }
    return render(request, "screening/classifiers.html", context)


@study_view(Role.LEAD)
def import_labels(request: Request, study: Study) -> HttpResponse:
    form = submitted(LabelsForm, request)
    if form.is_valid():
        with refusals_on(form), on_disk(form.cleaned_data["file"]) as path:
            stored, ignored = training.import_labels(request.user, study, path)
            left = f" Ignored {ignored:,} whose note is not in this project." if ignored else ""
            messages.success(request, f"Labels imported: {stored:,}.{left}")
            return redirect("screening:classifiers", study.project_id, study.pk)
    return render(request, "screening/import_labels.html", {"study": study, "form": form})


@study_view(*OVERSEERS)
def model_page(request: Request, study: Study, version_id: int) -> HttpResponse:
    version = get_object_or_404(_versions(study), pk=version_id)
    in_use, notes = version == queries.version_in_use(study), Note.objects.current(study.project_id).count()
    context = {
        "study": study,
        "version": version,
        "in_use": in_use,
        "notes": notes,
        "chosen": _point(version, setup_of(study).recall if in_use else None),
        "chart": "curve" in version.figures and recall_chart(version.figures, notes),
        "study_differs": version.settings["spotter"] != study.spotter.settings(),
    }
    return render(request, "screening/model.html", context)


@study_view(Role.LEAD)
@require_POST
def use_model(request: Request, study: Study, version_id: int) -> HttpResponse:
    version = get_object_or_404(_versions(study), pk=version_id)
    screening.screen_with(request.user, study, version, cleaned(UseForm(request.POST))["recall"])
    return redirect("screening:overview", study.project_id, study.pk)


def _versions(study: Study) -> QuerySet[ModelVersion]:
    return ModelVersion.objects.filter(project=study.project_id, kind=Kind.SCREENING)


def _point(version: ModelVersion, recall: float | None) -> dict[str, float] | None:
    curve = version.figures.get("curve", [])
    return next((point for point in curve if point["target"] == recall), version.figures.get("flags"))
