"""The gate in front of a project's pages: an outsider gets 404, and a member with the wrong role 403."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import F, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django_htmx.middleware import HtmxDetails

from webapp.accounts import sessions
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import OVERSEERS, require_administrator
from webapp.statements import built_once

View = Callable[..., HttpResponseBase]


class SignedInRequest(HttpRequest):
    """A request from someone who is signed in. `project_view` adds `project`, and the user's `roles` in it."""

    user: User
    htmx: HtmxDetails
    project: Project
    roles: set[str]


def admit_to_project(user: User, project_id: int, allowed_roles: Collection[Role]) -> tuple[Project, set[str]]:
    """Return the project and all of the user's roles in it, if they have one of the allowed roles.

    Raise a 404 if they are not in the project, and a 403 if they have only other roles.
    """
    copies_of_project: list[Any] = _project_with_each_role(user.pk, project_id).instances()
    if not copies_of_project:
        raise Http404
    roles = {project.role for project in copies_of_project}
    if roles.isdisjoint(allowed_roles):
        raise PermissionDenied
    return copies_of_project[0], roles


@built_once
def _project_with_each_role(user_id: int, project_id: int) -> QuerySet[Project]:
    """Return the project once for each role that the user has in it, with that `role`."""
    projects = Project.objects.filter(pk=project_id, memberships__user=user_id)
    return projects.annotate(role=F("memberships__role")).order_by()


def project_view(*roles: Role) -> Callable[[View], View]:
    """Return a decorator that opens a view only to the project's members who have one of these roles.

    The view is passed the project in place of the `project_id` in its address.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def gated_view(request: SignedInRequest, project_id: int, **arguments: Any) -> HttpResponseBase:
            request.project, request.roles = admit_to_project(request.user, project_id, roles)
            return view(request, request.project, **arguments)

        return gated_view

    return decorate


def administrator_view(view: View) -> View:
    """Decorate a view so that it opens only to the site's administrators."""

    @wraps(view)
    def gated_view(request: SignedInRequest, **arguments: Any) -> HttpResponseBase:
        require_administrator(request.user)
        return view(request, **arguments)

    return gated_view


def page_context(request: HttpRequest) -> dict[str, Any]:
    """Return the variables that every template has. Outside a project's pages, there is no project and no role."""
    roles: set[str] = getattr(request, "roles", set())
    return {
        "project": getattr(request, "project", None),
        "roles": roles,
        # This is a function, so that only a template that shows the seconds reads the session.
        "sign_in_seconds": lambda: round(sessions.seconds_left(request)),
        "is_lead": Role.LEAD in roles,
        "is_overseer": bool(roles & set(OVERSEERS)),  # a lead or a viewer
    }
