"""Every edit at the desk. The reply is the right-hand pane, with the notes only if their highlights have changed.

The desk is the coder's page, and a chart is the encounter that is open on it. The right-hand pane is also called the
sheet, and `Panel` lays it out. `seen` says which notes, codes and suggestions the page showed, and a request is refused
if the chart has changed since. `saves.once` runs a transaction, and says whether a save is new or is sent again.
`with_notes_kept` holds off any deletion of the project's notes while a view runs.
"""

from dataclasses import replace

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from coding import changes
from coding.actions.steps import lock_unchanged_chart
from coding.edits import read_edit
from coding.forms import SeenForm
from coding.panel import Panel, SuggestionProgress
from coding.seen import PageState
from coding.views.desk import get_chart_or_404
from coding.workspace import Workspace
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.forms import cleaned_data_or_refuse
from webapp.notes.models import Note
from webapp.notes.viewer import open_note
from webapp.review import saves
from webapp.review.saves import with_notes_kept


@project_view(Role.CODER)
@require_POST
def edit(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Make one edit, and reply with the sheet. A request that is sent again changes nothing more."""
    with saves.once(request) as is_new:
        chart = get_chart_or_404(request, chart_id)
        form = read_edit(request.POST)
        seen = cleaned_data_or_refuse(form)["seen"]
        message = "Saved."  # This is all that a repeated request is told.
        if is_new:
            lock_unchanged_chart(request.user, chart, seen)
            message = form.apply(request.user, chart)
        panel = Panel(Workspace(chart))
        # `drawn` is a hash of the highlights that the page has now.
        has_new_highlights = request.POST.get("drawn") != panel.highlights_digest
        return _render_sheet(request, panel, seen, with_notes=has_new_highlights, message=message)


@project_view(Role.CODER)
@with_notes_kept
def suggestions_ready(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Reply with nothing while the chart's suggestions are on their way, and otherwise with the sheet.

    The page asks again and again until it gets the sheet.
    """
    panel = Panel(Workspace(get_chart_or_404(request, chart_id)))
    if panel.progress() == SuggestionProgress.PENDING:
        return HttpResponse(status=204)
    seen = cleaned_data_or_refuse(SeenForm(request.GET))["seen"]
    # Unlike an edit, this lets the model differ from the page's, since new suggestions are what the page waits for.
    changes.require_unfinalised(request.user, panel.workspace.chart)
    changes.require_same_notes_and_codes(request.user, panel.workspace, seen)
    return _render_sheet(request, panel, seen, with_notes=True)


def _render_sheet(
    request: SignedInRequest, panel: Panel, seen: PageState, *, with_notes: bool, message: str = ""
) -> HttpResponse:
    """Render the sheet for a page that had shown `seen`, with a message for the coder if there is one."""
    context = panel.context()
    context["may_edit"] = True
    context["messages"] = [message] if message else []
    # Only loading the whole page counts as showing the notes. So this keeps the ids of those that the page had, and the
    # next save is refused if a note has come or gone.
    context["seen"] = replace(panel.workspace.seen, note_ids=seen.note_ids)
    if with_notes:
        # These are the very notes that the sheet was laid out for, whatever an import has done since.
        notes = Note.objects.filter(pk__in=panel.workspace.note_ids).in_date_order()
        context["notes"] = [open_note(request.user, note, panel.highlights(note.pk)) for note in notes]
    return render(request, "coding/edited.html", context)
