"""The gate in front of a study's pages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from annotation.studies.models import Study
from webapp.accounts.access import SignedInRequest, View, project_view
from webapp.accounts.models import Project, Role


def study_view(*roles: Role) -> Callable[[View], View]:
    """Let only these roles into a view, as `project_view` does, and pass it the study that the address names."""

    def decorate(view: View) -> View:
        @project_view(*roles)
        @wraps(view)
        def gated(request: SignedInRequest, project: Project, study_id: int, **arguments: Any) -> HttpResponseBase:
            study = get_object_or_404(Study, project=project, pk=study_id)
            study.project = project  # This spares a query for the project.
            return view(request, study, **arguments)

        return gated

    return decorate
