"""Searching for a code, explaining one and asking about one. Each is a POST, to keep words and codes out of URLs.

A chart is an encounter at the coders' desk, and its `Workspace` has its codes, suggestions and releases. A release is
the edition of a code set for the encounter's date, and an entry is one of its codes. A category is the start that
related codes share, such as the I50 of I50.22.
"""

from itertools import groupby
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from coding.details.drafting import draft_question
from coding.explaining import lay_out_reason
from coding.finding import lay_out_search
from coding.forms import CodeSearchForm, DockForm, OneCodeForm
from coding.views.desk import get_chart_or_404
from coding.why import lay_out_relations
from coding.workspace import Workspace
from ml.errors import InputError
from ml.terminology.codes import ICD10CM, Code
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.catalogue import coder, index_browser
from webapp.forms import cleaned_data_or_refuse
from webapp.notes import readings

# The heading for each kind of instruction, in the order that they are shown.
_HEADINGS = {
    "code_first": "Code first",
    "use_additional": "Use additional",
    "code_also": "Code also",
    "excludes1": "Excludes1 (not coded together)",
    "excludes2": "Excludes2 (may be coded together)",
    "note": "Note",
}


@project_view(Role.CODER)
@require_POST
def find_codes(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """List the codes that match what the coder has typed, to add one or to swap another for it."""
    workspace = Workspace(get_chart_or_404(request, chart_id))
    sent = cleaned_data_or_refuse(CodeSearchForm(request.POST))
    return render(request, "coding/found.html", lay_out_search(workspace, **sent))


@project_view(Role.CODER)
@require_POST
def draft(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Reply with a question for the physician, as plain text, about the detail that a code lacks."""
    workspace = Workspace(get_chart_or_404(request, chart_id))
    code = cleaned_data_or_refuse(OneCodeForm(request.POST))["code"]
    detail = workspace.missing_detail(code)
    if not detail:
        raise InputError("There is no question to draft about that code. Type your own.")
    notes = list(workspace.chart.notes.in_date_order())
    readings.record_notes_shown("note.read", request.user, project.pk, notes)
    question = draft_question(detail, workspace.evidence_for(code), notes)
    return HttpResponse(question, content_type="text/plain; charset=utf-8")


@project_view(Role.CODER, *OVERSEERS)
@require_POST
def dock(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Fill the dock, the pane under the note: with why a code was suggested, its page of the code book or the index."""
    workspace = Workspace(get_chart_or_404(request, chart_id))
    sent = cleaned_data_or_refuse(DockForm(request.POST))
    code = sent["code"]
    if sent["tab"] == "index":
        return render(request, "coding/index.html", _index_context(workspace, code, sent["place"], sent["start"]))
    if not code:
        raise InputError("Select a code first.")
    heading = {"code": code.code, "title": workspace.title(code)}
    if sent["tab"] == "why":
        # This tab quotes the notes, so showing it is audited. The other has nothing about the patient.
        readings.record_patients_shown(request.user, project.pk, [workspace.chart.encounter.patient_id])
        return render(request, "coding/why.html", heading | _why_context(workspace, code))
    return render(request, "coding/book.html", heading | _book_context(workspace, code))


def _index_context(workspace: Workspace, code: Code | None, place_id: str, start: str) -> dict[str, Any]:
    """Return the template's variables for one term of the index, for some main terms, or else for a code's terms."""
    context: dict[str, Any] = {"start": start, "may_edit": not workspace.chart.finalisation_id}
    # The index may start or finish loading while it is being read, so that is asked both before and after.
    was_loading = coder.is_being_made()
    if page := index_browser.open_place(place_id):
        context |= {"page": page, "places": page.subterms}
    elif start:
        context["places"] = index_browser.main_terms(start)
    elif code and code.system == ICD10CM:
        context |= {"code": code.code, "places": index_browser.entries_for_code(code.code)}
    return context | {"index_is_loading": was_loading or coder.is_being_made()}


def _why_context(workspace: Workspace, code: Code) -> dict[str, Any]:
    """Return the template's variables for why a code was suggested. There are none if no model offered it.

    A suggestion may have a reason from ICD-10-CM's index, the conditions that changed its chance, or both.
    """
    suggestion = workspace.suggestions.get(code)
    if not suggestion:
        return {}
    return {"why": lay_out_reason(workspace, suggestion), **lay_out_relations(suggestion, workspace.note_ids)}


def _book_context(workspace: Workspace, code: Code) -> dict[str, Any]:
    """Return the template's variables for a code's place in the release, and the instructions that hold for it."""
    release = workspace.releases[code.system]
    entry = release.entry(code.code)
    kinds = list(_HEADINGS)
    instructions = sorted(release.instructions(code.code), key=lambda instruction: kinds.index(instruction.kind))
    by_kind = groupby(instructions, lambda instruction: instruction.kind)
    return {
        "release": release,
        "entry": entry,
        # The lineage runs from the code up to its chapter, and the page lists the chapter first.
        "ancestors": [above for above in reversed(release.lineage(code.code)) if above != entry],
        "children": release.children(code.code) if entry and not entry.is_billable else [],
        "instructions": [(_HEADINGS[kind], list(of_that_kind)) for kind, of_that_kind in by_kind],
    }
