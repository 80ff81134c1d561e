from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.studies import actions
from annotation.studies.definitions import HEART_FAILURE, Definition
from annotation.studies.forms import StudyForm
from annotation.studies.matches import find_matches
from annotation.studies.models import Study
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import refusals_on


@project_view(*OVERSEERS)
def study_list(request: Request, project: Project) -> HttpResponse:
    return render(request, "studies/list.html", {"studies": Study.objects.filter(project=project)})


@project_view(*OVERSEERS)
def study_page(request: Request, project: Project, study_id: int) -> HttpResponse:
    return render(request, "studies/study.html", {"study": get_object_or_404(Study, project=project, pk=study_id)})


@project_view(Role.LEAD)
def new(request: Request, project: Project) -> HttpResponse:
    from_template = request.GET.get("template") == "heart-failure"
    return _edit(request, None, HEART_FAILURE if from_template else Definition("", [], [], ""))


@project_view(Role.LEAD)
def edit(request: Request, project: Project, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, project=project, pk=study_id)
    return _edit(request, study, Definition(study.condition, study.terms, study.codes, study.instructions.text))


def _edit(request: Request, study: Study | None, definition: Definition) -> HttpResponse:
    """Every button but Save shows the form again, with fresh counts and proposals."""
    form = StudyForm(
        StudyForm.with_ticked(request.POST) if request.POST else None, initial=StudyForm.initial_from(definition)
    )
    query, matches = "", None
    if form.is_valid():
        definition = form.definition()
        query = form.cleaned_data["search"] or definition.condition
        if "save" in request.POST:
            with refusals_on(form):
                if study is None:
                    return redirect(actions.create(request.user, request.project, definition))
                actions.change(request.user, study, definition)
                messages.success(request, "Saved the study.")
                return redirect(study)
    if not form.errors:
        with refusals_on(form):
            matches = find_matches(request.project.pk, definition.terms, definition.codes, query)
    return render(request, "studies/edit.html", {"form": form, "study": study, "matches": matches, "query": query})
