"""Refusing a save from an out-of-date page, with who changed what.

`seen` is what the page showed, and `user` is who will read the refusal. Each check expects the chart to be locked,
and raises `OutOfDateError` if it fails.

A chart is an encounter at the coders' desk, and a `Workspace` is a chart with its current notes and suggestions. A step
is one entry in a chart's history. A digest is a hash: the sheet's covers the coder's codes and other decisions, and the
suggestions' covers those that are still undecided.
"""

from coding.models import ACTIONS_THAT_FINALIZE, CANCEL_AUDIT, Chart
from coding.seen import PageState
from coding.workspace import Workspace
from webapp.accounts.models import User
from webapp.review.saves import OutOfDateError, who_and_when

NOTE_HAS_COME = "An import has added or amended a note of this encounter since you opened it. Read it first."
_ACTIONS_THAT_CHANGE_NO_CODE = ("hold", "withdraw", "finalise", "reopen", "audit")


def require_unfinalised(user: User, chart: Chart) -> None:
    if finalisation := chart.finalisation:
        last_step = chart.steps.last()
        if last_step and last_step.action == CANCEL_AUDIT:
            by_whom = who_and_when(user, last_step.created_by, last_step.created_at)
            raise OutOfDateError(f"The audit was canceled {by_whom}, so the first coder’s codes stand.")
        by_whom = who_and_when(user, finalisation.created_by, finalisation.created_at)
        raise OutOfDateError(f"This encounter was finalized {by_whom}. Reopen it to change it.")


def require_finalised(user: User, chart: Chart) -> None:
    """Refuse a chart that is open, and say whether a coder reopened it or an import did."""
    if chart.finalisation_id:
        return
    step = chart.steps.filter(action__in=[*ACTIONS_THAT_FINALIZE, "reopen", "audit"]).last()
    if step and step.action not in ACTIONS_THAT_FINALIZE:
        raise OutOfDateError(f"This encounter was reopened {who_and_when(user, step.created_by, step.created_at)}.")
    # A change of notes also clears the sign-off, and leaves no step.
    raise OutOfDateError("This encounter is already open, as its notes have changed.")


def require_same_notes_and_codes(user: User, workspace: Workspace, seen: PageState) -> None:
    """Refuse if the encounter has gained or lost a note, or a coder has edited it, since the page was drawn."""
    # An amended note gets a new id, so it seems both to have come and to have gone. New notes are checked first, so
    # that the coder is told of an amendment and not of a withdrawal.
    if workspace.note_ids - seen.note_ids:
        raise OutOfDateError(NOTE_HAS_COME)
    if seen.note_ids - workspace.note_ids:
        raise OutOfDateError(
            "An import has withdrawn a note of this encounter, or moved it to another. "
            "Check the codes against the notes that are left."
        )
    if workspace.chart.sheet_digest != seen.sheet_digest:
        raise OutOfDateError(_describe_last_edit(user, workspace.chart))


def require_same_model(chart: Chart, seen: PageState) -> None:
    """Refuse if the suggestions now come from another model than the page's.

    A first model's suggestions may arrive unseen, since a coder may work by hand until they do.
    """
    if seen.version_id and chart.version_id and chart.version_id != seen.version_id:
        raise OutOfDateError(f"The model has changed, and the suggestions now come from {chart.version}.")


def require_same_suggestions(workspace: Workspace, seen: PageState) -> None:
    """Refuse if the model, or the set of undecided suggestions, differs from the page's."""
    require_same_model(workspace.chart, seen)
    if workspace.suggestions_digest != seen.suggestions_digest:
        raise OutOfDateError("New suggestions have come for this encounter. Look at them first.")


def _describe_last_edit(user: User, chart: Chart) -> str:
    """Return the refusal's message, which says who made the chart's last edit, when, and what it was."""
    step = chart.steps.exclude(action__in=_ACTIONS_THAT_CHANGE_NO_CODE).last()
    if not step:
        return "The codes have changed since you saw them."
    return f"The codes were changed {who_and_when(user, step.created_by, step.created_at)}. Last step: {step.said}."
