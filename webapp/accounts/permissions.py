"""Who may act. Being the administrator opens no project's notes."""

from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from webapp.accounts.models import Membership, Project, Role, User
from webapp.statements import built_once

# These roles see a project's notes, models and results. Only the lead changes them.
OVERSEERS = (Role.LEAD, Role.VIEWER)


def roles_of(user: User, project_id: int) -> set[str]:
    return {role for (role,) in _roles(user.pk, project_id).rows()}


@built_once
def _roles(user_id: int, project_id: int) -> QuerySet[Membership, Any]:
    return Membership.objects.filter(user=user_id, project=project_id).values_list("role")


def projects_of(user: User, *roles: Role) -> QuerySet[Project]:
    """Return the projects in which the user has one of these roles, or any role if none is given."""
    wanted_roles = roles or tuple(Role)
    return Project.objects.filter(memberships__user=user, memberships__role__in=wanted_roles).distinct()


def people_with(role: Role, project_id: int) -> QuerySet[User]:
    """Return the project's members who have this role, in order of name."""
    return User.objects.filter(memberships__project=project_id, memberships__role=role).order_by("name", "pk")


def require_role(user: User | None, project_id: int, *roles: Role) -> None:
    """Raise `PermissionDenied` unless the user has one of these roles in the project.

    A user of None is a worker or the operator's command line, which may do anything.
    """
    if user is not None and roles_of(user, project_id).isdisjoint(roles):
        raise PermissionDenied


def require_administrator(user: User | None) -> None:
    """Raise `PermissionDenied` unless the user is an administrator, or None for a worker or the command line."""
    if user is not None and not user.is_administrator:
        raise PermissionDenied


def uses_password(person: User) -> bool:
    """Say whether the person signs in with a password. Where the hospital signs people in, only administrators do."""
    return person.is_administrator or not settings.OIDC_URL


def may_issue_link(user: User, person: User) -> bool:
    """Say whether `user` may be given a link that sets the password of `person`.

    Whoever has the link can take the account. So an administrator gets one for anyone, but a lead only for a
    newcomer who is in no one else's project.
    """
    if not (person.is_active and uses_password(person)):
        return False
    if user.is_administrator:
        return True
    # Anyone at this machine can be the demo's lead, who therefore must not reach a real account.
    if user.is_demo and not person.is_demo:
        return False
    is_newcomer = not (person.has_usable_password() or person.last_login or person.is_administrator)
    led_projects = projects_of(user, Role.LEAD)
    roles_in_other_projects = person.memberships.exclude(project__in=led_projects)
    return is_newcomer and person.memberships.exists() and not roles_in_other_projects.exists()
