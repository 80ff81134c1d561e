from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.studies import actions
from annotation.studies.definitions import HEART_FAILURE, Definition
from annotation.studies.forms import StudyForm
from annotation.studies.models import Study
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import refusals_on, submitted


@project_view(*OVERSEERS)
def study_list(request: Request, project: Project) -> HttpResponse:
    return render(request, "studies/list.html", {"studies": Study.objects.filter(project=project)})


@project_view(*OVERSEERS)
def study_page(request: Request, project: Project, study_id: int) -> HttpResponse:
    return render(request, "studies/study.html", {"study": get_object_or_404(Study, project=project, pk=study_id)})


@project_view(Role.LEAD)
def new(request: Request, project: Project) -> HttpResponse:
    from_template = request.GET.get("template") == "heart-failure"
    form = submitted(StudyForm, request, initial=StudyForm.initial_from(HEART_FAILURE) if from_template else {})
    if form.is_valid():
        with refusals_on(form):
            return redirect(actions.create(request.user, project, form.definition()))
    return render(request, "studies/edit.html", {"form": form})


@project_view(Role.LEAD)
def edit(request: Request, project: Project, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    definition = Definition(study.condition, study.terms, study.codes, study.instructions.text)
    form = submitted(StudyForm, request, initial=StudyForm.initial_from(definition))
    if form.is_valid():
        with refusals_on(form):
            actions.change(request.user, study, form.definition())
            messages.success(request, "Saved the study.")
            return redirect(study)
    return render(request, "studies/edit.html", {"form": form, "study": study})
