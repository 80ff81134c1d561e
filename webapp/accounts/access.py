"""The gate in front of a project's pages: an outsider gets 404, and a member with the wrong role 403."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django_htmx.middleware import HtmxDetails

from webapp.accounts.models import Membership, Project, Role, User
from webapp.accounts.permissions import OVERSEERS

View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    """A request from someone who is signed in."""

    user: User
    htmx: HtmxDetails
    project: Project
    roles: set[str]


def project_view(*roles: Role) -> Callable[[View], View]:
    """Passes the view the project in place of its id."""

    def decorate(view: View) -> View:
        @wraps(view)
        def gated(request: Request, project_id: int, **arguments: Any) -> HttpResponseBase:
            held = list(Membership.objects.filter(user=request.user.pk, project=project_id).select_related("project"))
            if not held:
                raise Http404
            request.project, request.roles = held[0].project, {membership.role for membership in held}
            if not request.roles & set(roles):
                raise PermissionDenied
            return view(request, request.project, **arguments)

        return gated

    return decorate


def page_context(request: HttpRequest) -> dict[str, Any]:
    roles: set[str] = getattr(request, "roles", set())
    return {
        "project": getattr(request, "project", None),
        "roles": roles,
        "is_lead": Role.LEAD in roles,
        "is_overseer": bool(roles & set(OVERSEERS)),
    }
