"""What every action of a coder begins and ends with: claiming the chart, and saving a step of its history.

A chart is an encounter at the coders' desk. A claim keeps other coders from editing it. Its clock, `touched_at`,
is when its coder last opened or edited it, and measures the time that each step took.

The sheet holds the coder's codes and other decisions. `seen` is what the coder's page showed. The code book is the
model that needs no training, and follows ICD-10-CM's index and guidelines.
"""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from coding import changes
from coding.actions.suggesting import start_suggesting
from coding.models import Chart, Step, version_in_use
from coding.seen import PageState
from coding.workspace import Workspace
from ml.errors import InputError
from webapp import locks
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.review import claims

# A longer gap between two steps was probably not all spent on the encounter.
LONGEST_COUNTED_GAP = timedelta(minutes=10)


# The view that calls this is in a transaction already, and a savepoint inside it would cost two more statements.
@transaction.atomic(savepoint=False)
def open_chart(user: User, chart: Chart) -> bool:
    """Claim the chart and start its clock, and return whether the coder may edit it.

    They may not if it is finalized, if someone else has it, or if their own codes are being audited. The clock of the
    chart that they leave stops.
    """
    require_role(user, chart.project_id, Role.CODER)
    if chart.finalisation_id or is_being_audited_for(user, chart):
        return False
    # This lock holds off any deletion of the project's notes, and must be the first that is taken.
    locks.keep_notes(chart.project_id)
    if not claims.claim(user, chart.project_id, chart):
        _leave_other_charts(user, chart)
        return False
    turn_to_claimed_chart(user, chart)
    return True


def turn_to_claimed_chart(user: User, chart: Chart) -> None:
    """Start the clock of a chart that the coder has just claimed, and give up the chart that they had before."""
    _leave_other_charts(user, chart)
    # A clock that is running is left alone, so that reloading the page loses no time that was spent reading.
    # A clock that was last touched more than `LONGEST_COUNTED_GAP` ago counts as stopped.
    now = timezone.now()
    if chart.touched_at is None or chart.touched_at <= now - LONGEST_COUNTED_GAP:
        Chart.objects.filter(pk=chart.pk).update(touched_at=now)


def _leave_other_charts(user: User, chart: Chart) -> None:
    """Give up the coder's claims on the project's other charts, and stop their clocks."""
    others = Chart.objects.filter(project=chart.project_id)
    claims.drop_other_claims(user, chart, others, also_cleared=["touched_at"])


def lock_chart(user: User, chart: Chart) -> None:
    """Claim the chart for this coder, lock its row, and reload it. Call it in the transaction that saves the chart.

    Refuse a chart that another coder has claimed, or on which this coder's work is to be audited.
    """
    require_role(user, chart.project_id, Role.CODER)
    claims.require_claim(user, chart.project_id, chart)
    if is_being_audited_for(user, chart):
        raise InputError("Another coder is to audit your codes for this encounter, so you cannot change them.")


def is_being_audited_for(user: User, chart: Chart) -> bool:
    """Say whether the chart has an audit that has yet to end, and it is of this coder's own codes."""
    return chart.audit is not None and chart.audit.first.created_by_id == user.pk


def lock_unfinalised_chart(user: User, chart: Chart) -> None:
    """Claim and lock the chart for an edit. Refuse one that is finalized."""
    lock_chart(user, chart)
    changes.require_unfinalised(user, chart)


def lock_unchanged_chart(user: User, chart: Chart, seen: PageState) -> None:
    """Claim and lock the chart for an edit in the same transaction. Refuse one that has changed since `seen`."""
    lock_unfinalised_chart(user, chart)
    changes.require_same_notes_and_codes(user, Workspace(chart), seen)
    changes.require_same_model(chart, seen)


def save_step(user: User, chart: Chart, action: str, description: str, **step_fields: Any) -> str:
    """Save the chart, add a step to its history, and return the description as a sentence for the coder.

    `action` is the step's kind, such as "accept". `step_fields` are its other fields, such as `reason` and
    `sheet_before`. If the step changed the setting (inpatient or outpatient) or the date, the code book suggests again.
    """
    now = timezone.now()
    time_taken = min(now - (chart.touched_at or now), LONGEST_COUNTED_GAP)
    step = Step.objects.create(
        chart=chart, action=action, said=description, seconds=time_taken.total_seconds(), created_by=user, **step_fields
    )
    # Finalizing and putting on hold give up the claim, which stops the clock.
    chart.touched_at = now if chart.claimed_by_id else None
    # Saving works out the setting and the date again, from the sheet.
    setting_and_date_before = (chart.setting, chart.date)
    chart.save()
    record_action(f"chart.{action}", user, chart.project_id, step)
    if (chart.setting, chart.date) != setting_and_date_before:
        _suggest_again(chart)
    return f"{description}."


def _suggest_again(chart: Chart) -> None:
    """Have the model in use read the chart again, as its suggestions depend on the setting and the date."""
    if version_in_use(chart.project_id):
        chart.is_pending = True
        chart.save(update_fields=["is_pending"])
        start_suggesting(chart.project)


def require_reason(reason: str) -> str:
    """Return a coder's reason without the spaces at its ends. Refuse a blank one."""
    if not reason.strip():
        raise InputError("Type your reason first.")
    return reason.strip()
