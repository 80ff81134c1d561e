"""Training classifiers, and choosing one with its target recall.

A model from coded notes or labels is checked in training: its recall is measured at each of several targets, which make
the points of its curve. One from decisions is unchecked. A borrowed model is one that was trained for another study,
and no figures are claimed for it.

A `version` is one stored model. A self-taught one was learned from the abstractors' decisions with no one asking for
it. `flagging` says which model the study uses now, and at what target. The overseers are the project's leads and
viewers.
"""

from typing import NamedTuple

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.gold.models import GoldSet
from annotation.screening.actions import screening, training
from annotation.screening.chart import recall_chart
from annotation.screening.counts import TrainingCounts, counts_of
from annotation.screening.flagging import (
    Flagging,
    flagging_of,
    has_other_terms,
    is_checked_for,
    is_copy,
    is_self_taught,
    is_trained_for,
)
from annotation.screening.forms import ClassifierTrainingForm, LabelsForm, TargetRecallForm
from annotation.screening.models import LabelSource, Training
from annotation.studies.access import study_view
from annotation.studies.models import Study
from ml.screening.settings import FEWEST_PATIENTS
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned_data_or_refuse, form_for_request, show_refusals_on, upload_on_disk
from webapp.jobs.models import Job
from webapp.notes.models import Note, Tally
from webapp.registry.models import ModelPurpose, ModelVersion


class ListedModel(NamedTuple):
    """A row in the table of the study's own models."""

    version: ModelVersion
    point: dict[str, float] | None  # its figures at its target, if it is checked
    is_outdated: bool  # whether the terms or rules have changed since it was trained

    @property
    def is_checked(self) -> bool:
        """Say whether the model's recall was measured, which that of a model from decisions cannot be."""
        return bool(self.point)


@study_view(*OVERSEERS)
def classifiers(request: SignedInRequest, study: Study) -> HttpResponse:
    """List the models that the study can use, with the form that trains new ones."""
    counted = counts_of(study).counts_to_show(TrainingCounts)
    label_counts = counted.counts.labels
    gold_sets = GoldSet.objects.filter(study=study)
    first_source_with_cases = next((counts.source for counts in label_counts if counts.positives), LabelSource.CODES)
    initial = {"source": first_source_with_cases, "gold_set": gold_sets.last()}
    form = form_for_request(ClassifierTrainingForm, request, among={"gold_set": gold_sets}, initial=initial)
    if form.is_valid():
        with show_refusals_on(form):
            job = training.start_training(
                request.user, study, form.cleaned_data["source"], form.cleaned_data["gold_set"]
            )
            return redirect(job)

    flagging = flagging_of(study)
    versions = _worth_listing(study, in_use=flagging.version)
    study_models = [
        ListedModel(version, _figures_at_target(version, flagging), has_other_terms(version, study))
        for version in versions
        if is_trained_for(version, study)
    ]
    context = {
        "study": study,
        "form": form,
        "counted": counted,
        "label_counts": label_counts,
        "fewest": FEWEST_PATIENTS,
        # A job needs attention if it is under way, or was the last to end and failed.
        "jobs": Job.objects.filter(project=study.project_id).needing_attention("train_screening"),
        "flagging": flagging,
        "study_models": study_models,
        "first_checked": next((model.version for model in study_models if model.is_checked), None),
        "has_unchecked": any(not model.is_checked for model in study_models),
        "borrowed": [version for version in versions if not is_trained_for(version, study)],
        "trainings": Training.objects.filter(study=study).defer("figures").order_by("-pk"),
    }
    return render(request, "screening/classifiers.html", context)


@study_view(Role.LEAD)
def import_labels(request: SignedInRequest, study: Study) -> HttpResponse:
    """Take a file that says which notes are of cases, for the classifiers to learn from."""
    form = form_for_request(LabelsForm, request)
    if form.is_valid():
        with show_refusals_on(form), upload_on_disk(form.cleaned_data["file"]) as path:
            stored, ignored = training.import_labels(request.user, study, path)
            ignored_remark = f" Ignored {ignored:,} whose note is not in this project." if ignored else ""
            messages.success(request, f"Labels imported: {stored:,}.{ignored_remark}")
            return redirect("screening:classifiers", study.project_id, study.pk)
    return render(request, "screening/import_labels.html", {"study": study, "form": form})


@study_view(*OVERSEERS)
def model_page(request: SignedInRequest, study: Study, version_id: int) -> HttpResponse:
    """Show one model. If it was checked on this study's cases, show its curve, on which the lead chooses a target."""
    version = get_object_or_404(_screening_models(study), pk=version_id)
    flagging = flagging_of(study)
    # The chart only estimates the notes to read, so the project's kept total will do.
    tally = Tally.objects.filter(project=study.project_id).first()
    note_count = tally.notes if tally else Note.objects.current(study.project_id).count()
    is_checked = is_checked_for(version, study)
    context = {
        "study": study,
        "version": version,
        "is_checked": is_checked,
        "in_use": version == flagging.version,
        "is_borrowed": not is_trained_for(version, study),
        "notes": note_count,
        "chosen": _figures_at_target(version, flagging),
        "chart": recall_chart(version.figures, note_count) if is_checked else None,
        "is_outdated": has_other_terms(version, study),
    }
    return render(request, "screening/model.html", context)


@study_view(Role.LEAD)
@require_POST
def use_model(request: SignedInRequest, study: Study, version_id: int) -> HttpResponse:
    """Screen the study's notes with this model, at the target recall that was chosen."""
    version = get_object_or_404(_screening_models(study), pk=version_id)
    target_recall = cleaned_data_or_refuse(TargetRecallForm(request.POST))["recall"]
    screening.screen_with(request.user, study, version, target_recall)
    return redirect("screening:overview", study.project_id, study.pk)


@study_view(Role.LEAD)
@require_POST
def use_terms(request: SignedInRequest, study: Study) -> HttpResponse:
    """Screen with the terms alone, for good or until a model has been learned from the decisions."""
    screening.screen_with_terms(request.user, study, keeps_learning="keep_learning" in request.POST)
    return redirect("screening:overview", study.project_id, study.pk)


def _screening_models(study: Study) -> QuerySet[ModelVersion]:
    return ModelVersion.objects.filter(project=study.project_id, kind=ModelPurpose.SCREENING)


def _worth_listing(study: Study, in_use: ModelVersion | None) -> list[ModelVersion]:
    """Return the project's screening models, newest first, without most of the many that studies learn by themselves.

    Of those, it keeps this study's latest, the one in use, and any that was copied here on purpose.
    """
    versions = list(_screening_models(study))  # `ModelVersion`'s own order is the newest first.
    self_taught_here = [version for version in versions if is_self_taught(version) and is_trained_for(version, study)]
    latest_self_taught = self_taught_here[0] if self_taught_here else None
    return [
        version
        for version in versions
        if not is_self_taught(version) or is_copy(version) or version in (latest_self_taught, in_use)
    ]


def _figures_at_target(version: ModelVersion, flagging: Flagging) -> dict[str, float] | None:
    """Return a model's figures at the study's target if it is in use, or else at the one that it was trained for.

    An unchecked model has none.
    """
    if version == flagging.version and flagging.point:
        return flagging.point
    # "flags" is the point of the curve at the target that the model was trained for.
    return version.figures.get("flags")
