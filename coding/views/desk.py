"""The coder's page, and what takes a chart on or off it. A chart is an encounter at the coders' desk.

A page sends each save again until it is answered. `saves.once` says whether a save is new, and a repeat only gets
the reply again.

A claim keeps other coders from editing a chart. The queue is the charts that still need a coder and that no one else
has claimed, oldest first. A form's `seen` says what its page showed, and the save is refused if that has changed.
`with_notes_kept` holds off any deletion of the project's notes while a view runs.
"""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from coding import queries
from coding.actions import finalising
from coding.actions.steps import is_being_audited_for, lock_unchanged_chart, open_chart, turn_to_claimed_chart
from coding.final_sheet import lay_out_final_sheet
from coding.forms import HoldForm, ReopenForm, SeenForm, SkipForm
from coding.models import Chart
from coding.panel import Panel
from coding.views.queue import CodersQueue, claim_next_chart, filters_session_key, queue_context
from coding.workspace import Workspace
from ml.corpus.dispositions import DISPOSITIONS
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.audit.actions import written_together
from webapp.forms import cleaned_data_or_refuse
from webapp.notes import readings
from webapp.notes.viewer import open_note
from webapp.review import claims, saves
from webapp.review.saves import with_notes_kept


@project_view(Role.CODER)
@with_notes_kept
def next_chart(request: SignedInRequest, project: Project) -> HttpResponse:
    """Claim the first chart in the coder's queue and open it, or say that none is waiting.

    In the address, `unfiltered` drops the queue's filters, and `after` is the id of a chart that the coder is skipping.
    """
    if "unfiltered" in request.GET:
        request.session.pop(filters_session_key(project), None)
    if skipped_id := cleaned_data_or_refuse(SkipForm(request.GET))["after"]:
        return _skip(request, skipped_id)
    if chart := claim_next_chart(request):
        return redirect(chart)
    return render(request, "coding/desk.html", queue_context(request, open_chart=None))


def _skip(request: SignedInRequest, chart_id: int) -> HttpResponse:
    """Open the next free chart after this one, going round to the start of the queue if need be.

    It is chosen now, since the list on the page may be minutes old.
    """
    skipped = queries.charts(request.user, request.project).filter(pk=chart_id).first()
    # The chart may have left the queue since the page was drawn. The coder then gets the first that is waiting.
    if skipped is None or skipped.finalisation_id:
        return redirect("coding:next", request.project.pk)
    others = CodersQueue.of(request).charts().exclude(pk=skipped.pk)
    later_ones = others.filter(queries.later_than(skipped))
    for charts in (later_ones, others):
        if chart := claims.claim_first(request.user, request.project.pk, charts):
            return redirect(chart)
    messages.info(request, "No other encounter is waiting.")
    return redirect(skipped)


@project_view(Role.CODER, *OVERSEERS)
@with_notes_kept
@written_together()
def chart_page(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Show a chart with its notes. A coder claims it by opening it, and anyone else can only look."""
    chart = get_chart_or_404(request, chart_id)
    # `open_chart` claims the chart, and returns False if it is finalized or another coder has it.
    may_edit = Role.CODER in request.roles and open_chart(request.user, chart)
    if desk := _render_desk(request, chart, may_edit=may_edit):
        return desk
    raise Http404


def _render_desk(request: SignedInRequest, chart: Chart, *, may_edit: bool) -> HttpResponse | None:
    """Render the desk with the chart, or return None if an import has just withdrawn its last note."""
    notes = list(chart.notes.with_people().in_date_order())
    if not notes:
        return None
    chart.encounter = notes[0].encounter  # This spares a query for the encounter.
    panel = Panel(Workspace(chart, notes))
    context: dict[str, Any] = {
        "may_edit": may_edit,
        "notes": [open_note(request.user, note, panel.highlights(note.pk)) for note in notes],
        "note": notes[-1],  # The patient's banner is drawn from the latest.
        "dispositions": DISPOSITIONS,
        "is_own_audit": is_being_audited_for(request.user, chart),
    }
    if chart.finalisation:
        context |= lay_out_final_sheet(chart, chart.finalisation, panel.workspace.releases)
    return render(request, "coding/desk.html", queue_context(request, chart) | panel.context() | context)


@with_notes_kept
@written_together()
def _reply_with_next_chart(request: SignedInRequest) -> HttpResponse:
    """Go on to the next chart. For htmx the reply is its desk itself, which spares two round trips."""
    chart = claim_next_chart(request) if request.htmx else None
    if chart:
        turn_to_claimed_chart(request.user, chart)
        if desk := _render_desk(request, chart, may_edit=True):
            return push_url(desk, chart.get_absolute_url())
    # Without htmx, the next page claims a chart. If none is free, that page says so.
    return redirect("coding:next", request.project.pk)


@project_view(Role.CODER, *OVERSEERS)
@with_notes_kept
def history(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """List every step that coders have taken on a chart."""
    chart = get_chart_or_404(request, chart_id)
    readings.record_patients_shown(request.user, project.pk, [chart.encounter.patient_id])
    steps = chart.steps.select_related("created_by", "question__answered_by")
    return render(request, "coding/history.html", {"steps": steps.defer("sheet_before").order_by("pk")})


@project_view(Role.CODER)
@require_POST
def hold(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponseBase:
    """Send the coder's question to the physicians, and go on to the next chart."""
    with saves.once(request) as is_new:
        chart = get_chart_or_404(request, chart_id)
        # The name is read now, since the encounter may be deleted as soon as this transaction ends.
        encounter_name = str(chart.encounter)
        if is_new:
            sent = cleaned_data_or_refuse(HoldForm(request.POST))
            lock_unchanged_chart(request.user, chart, sent["seen"])
            # `about` is the code that the question concerns. The physician sees its evidence highlighted.
            evidence = Workspace(chart).evidence_for(sent["about"]) if sent["about"] else []
            finalising.hold(request.user, chart, text=sent["question"], about=evidence)
    messages.success(request, f"Put {encounter_name} on hold, and sent your question to the physicians.")
    return redirect("coding:next_audit", project.pk) if chart.audit_id else _reply_with_next_chart(request)


@project_view(Role.CODER)
@require_POST
def finalise(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponseBase:
    """Sign off the chart's codes, and go on to the next chart."""
    with saves.once(request) as is_new:
        chart = get_chart_or_404(request, chart_id)
        # The name is read now, since the encounter may be deleted as soon as this transaction ends.
        encounter_name = str(chart.encounter)
        if is_new:
            was_an_audit = chart.audit_id is not None
            sent = cleaned_data_or_refuse(SeenForm(request.POST))
            finalising.finalise(request.user, chart, seen=sent["seen"])
        else:
            was_an_audit = chart.audits.filter(reviewed=chart.finalisation_id, reviewed__isnull=False).exists()
    messages.success(request, f"Finalized {encounter_name}.")
    return redirect("coding:next_audit", project.pk) if was_an_audit else _reply_with_next_chart(request)


@project_view(Role.CODER)
@require_POST
def reopen(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Bring a finalized chart back to the desk, with the coder's reason."""
    with saves.once(request) as is_new:
        chart = get_chart_or_404(request, chart_id)
        if is_new:
            sent = cleaned_data_or_refuse(ReopenForm(request.POST))
            finalising.reopen(request.user, chart, reason=sent["reason"], seen=sent["seen"])
    messages.success(request, "Reopened.")
    return redirect(chart)


def get_chart_or_404(request: SignedInRequest, chart_id: int) -> Chart:
    """Return the chart, if it is in the request's project and the user may see its patient."""
    return get_object_or_404(queries.charts(request.user, request.project).select_related("encounter"), pk=chart_id)
