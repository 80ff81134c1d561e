from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from annotation.studies.models import Study
from webapp.accounts.access import Request, View, project_view
from webapp.accounts.models import Project, Role


def study_view(*roles: Role) -> Callable[[View], View]:
    """Like `project_view`, but passes the view the study."""

    def decorate(view: View) -> View:
        @project_view(*roles)
        @wraps(view)
        def gated(request: Request, project: Project, study_id: int, **arguments: Any) -> HttpResponseBase:
            return view(request, get_object_or_404(Study, project=project, pk=study_id), **arguments)

        return gated

    return decorate
