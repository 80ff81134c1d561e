"""Starting and pausing a project's suggestions, and choosing what makes them.

A chart is an encounter at the coders' desk, and is pending while the model in use has yet to read it. A version is one
of the project's models. The code book is the model that needs no training, and follows ICD-10-CM's index and
guidelines. A `user` of None means that Chartsift acts by itself, and needs no role.
"""

from collections.abc import Collection

from django.db import transaction

from coding.actions.setting_aside import set_retraining_aside
from coding.models import MODEL_USE, Chart, SuggestionSetup, is_paused, version_in_use
from ml.errors import InputError
from webapp.accounts.actions import lock_project
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.jobs import actions as jobs
from webapp.registry import actions as registry
from webapp.registry.models import ModelPurpose, ModelVersion

_JOB_TITLE = "Suggest codes"


@transaction.atomic
def suggest_with(user: User | None, project: Project, version: ModelVersion, *, spares_begun: bool = False) -> None:
    """Suggest codes for every unfinished encounter with this model, and for each new one as it arrives.

    With `spares_begun`, an encounter that a coder has opened or worked on keeps the suggestions that it has. Only a
    lead may, which `registry.activate` checks.
    """
    lock_project(project.pk)
    registry.activate(user, project, version, purpose=ModelPurpose.CODING, use=MODEL_USE)
    already_read = Chart.objects.filter(project=project, finalisation=None, is_pending=False)
    if spares_begun:
        already_read = already_read.filter(saved_sheet={}, claimed_by=None, question=None)
    already_read.exclude(version=version).update(is_pending=True)
    start_suggesting(project)


def start_suggesting(project: Project) -> None:
    """Have a worker read the pending charts, if a model is in use and the lead has not paused it."""
    if _is_suggesting_on(project):
        # This queues no second job if one is still waiting to begin.
        jobs.start_once(user=None, project=project, kind="suggest", title=_JOB_TITLE)


def keep_suggesting(project: Project) -> None:
    """Start suggesting, unless a job is at it already. This is for work that adds pending charts batch after batch.

    Each new job counts every pending chart, and has a line on the Jobs page. A job that is about to end may miss a
    batch, so call `start_suggesting` with the last one.
    """
    if _is_suggesting_on(project):
        jobs.start_unless_under_way(user=None, project=project, kind="suggest", title=_JOB_TITLE, parameters={})


@transaction.atomic
def give_coders_the_code_book(project: Project) -> None:
    """Put the code book to use, if someone in the project has the coder's role and no model is in use."""
    lock_project(project.pk)
    if project.memberships.filter(role=Role.CODER).exists():
        use_code_book_if_no_model(project)


@transaction.atomic
def use_code_book_if_no_model(project: Project) -> None:
    lock_project(project.pk)
    if not version_in_use(project.pk):
        code_book = registry.register_code_book(user=None, project=project)
        suggest_with(user=None, project=project, version=code_book)


def when_roles_begin(project: Project, roles: Collection[str]) -> None:
    """Start suggestions when someone in the project is made a coder. The settings' WHEN_ROLES_BEGIN names it."""
    if Role.CODER in roles:
        give_coders_the_code_book(project)


@transaction.atomic
def pause(user: User, project: Project) -> None:
    """Make no more suggestions. Those that coders already have stay."""
    _set_paused(user, project, should_pause=True)
    set_retraining_aside(project, reason="a lead paused suggestions")


@transaction.atomic
def resume(user: User, project: Project) -> None:
    _set_paused(user, project, should_pause=False)
    start_suggesting(project)


@transaction.atomic
def suggest_again(user: User, project: Project) -> None:
    """Have the model in use read every unfinished encounter again.

    That is useful after the site has added its own phrases for codes, or loaded a new release of a code set.
    """
    require_role(user, project.pk, Role.LEAD)
    lock_project(project.pk)
    if not version_in_use(project.pk):
        raise InputError("No model is in use yet. Add a coder to the project, and the code book starts by itself.")
    if is_paused(project.pk):
        raise InputError("Suggestions are paused. Resume them first.")
    Chart.objects.filter(project=project, finalisation=None, is_pending=False).update(is_pending=True)
    record_action("suggestions.redo", user, project.pk, project)
    start_suggesting(project)


def _is_suggesting_on(project: Project) -> bool:
    return version_in_use(project.pk) is not None and not is_paused(project.pk)


def _set_paused(user: User, project: Project, *, should_pause: bool) -> None:
    """Pause or resume suggestions, and audit that if it is a change. Call it in a transaction, as it takes a lock."""
    require_role(user, project.pk, Role.LEAD)
    lock_project(project.pk)
    if is_paused(project.pk) != should_pause:
        SuggestionSetup.objects.update_or_create(project=project, defaults={"is_paused": should_pause})
        record_action("suggestions.pause" if should_pause else "suggestions.resume", user, project.pk, project)
