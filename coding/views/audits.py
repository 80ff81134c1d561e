"""The pages of coding audits: the lead's draw, the list of audits with their changes, and the auditor's way in.

An audit is another coder's second look at a finalized chart, which is an encounter at the coders' desk. The overseers
are a project's leads and viewers.
"""

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from coding import queries
from coding.actions import auditing
from coding.audits.accuracy import DRG_CHANGED
from coding.audits.forms import AuditDrawForm, AuditListForm, ReadAuditsForm
from coding.audits.picking import AuditDraw
from coding.forms import SeenForm
from coding.models import CodingAudit
from coding.views.desk import get_chart_or_404
from ml.errors import InputError
from webapp import counting
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS, people_with
from webapp.forms import cleaned_data_or_refuse, form_for_request, show_refusals_on
from webapp.notes import readings
from webapp.review import claims, saves
from webapp.review.saves import with_notes_kept

_ON_A_PAGE = 20
_CONDITIONS = {
    "": Q(),
    "waiting": Q(reviewed=None),
    "changed": ~Q(changes=[]),
    "principal": Q(is_principal_changed=True),
    "drg": DRG_CHANGED,
    "unread": Q(reviewed__isnull=False, read_at=None),
}


@project_view(Role.CODER, *OVERSEERS)
@with_notes_kept
def audits_page(request: SignedInRequest, project: Project) -> HttpResponse:
    """List the audits, and draw more when a lead sends the form. A coder sees only those of their own work."""
    form = form_for_request(AuditDrawForm, request, among={"coder": people_with(Role.CODER, project.pk)})
    if form.is_valid():
        with show_refusals_on(form):
            count = auditing.draw_audits(request.user, project, AuditDraw(**form.cleaned_data))
            messages.success(request, f"Drew {count:,} encounter{pluralize(count)}. Other coders find them on My work.")
            return redirect("coding:audits", project.pk)

    list_form = AuditListForm(request.GET)
    audits = _listed_audits(request, list_form).prefetch_related(
        "chart__encounter", "first__created_by", "reviewed__created_by"
    )
    page = counting.page_of(audits, _ON_A_PAGE, request.GET.get("page"))
    readings.record_patients_shown(request.user, project.pk, (audit.chart.encounter.patient_id for audit in page))
    context = {
        "form": form,
        "list_form": list_form,
        "page": page,
        "waiting": queries.finalised(request.user, project).filter(audit__isnull=False).count(),
        "unread_ids": [audit.pk for audit in page if _is_for_this_coder_to_read(request, audit)],
    }
    return render(request, "coding/audits.html", context)


def _listed_audits(request: SignedInRequest, form: AuditListForm) -> QuerySet[CodingAudit]:
    """Return the audits that the user may see and the form keeps, the newest first."""
    audits = queries.audits(request.user, request.project).order_by("-pk")
    if not form.is_valid():
        return audits.none()
    chosen = form.cleaned_data
    if request.roles.isdisjoint(OVERSEERS):
        audits = audits.filter(first__created_by=request.user, reviewed__isnull=False)
    elif chosen["coder"]:
        audits = audits.filter(first__created_by=chosen["coder"])
    if chosen["drawn"]:
        audits = audits.filter(is_random=chosen["drawn"] == "random")
    return audits.filter(_CONDITIONS[chosen["show"]])


def _is_for_this_coder_to_read(request: SignedInRequest, audit: CodingAudit) -> bool:
    is_theirs = Role.CODER in request.roles and audit.first.created_by_id == request.user.pk
    return is_theirs and audit.reviewed_id is not None and audit.read_at is None


@project_view(Role.LEAD)
@require_POST
def cancel_waiting(request: SignedInRequest, project: Project) -> HttpResponse:
    count = auditing.cancel_waiting_audits(request.user, project)
    messages.success(request, f"Canceled {count:,} audit{pluralize(count)}.")
    return redirect("coding:audits", project.pk)


@project_view(Role.LEAD)
@require_POST
def cancel_one(request: SignedInRequest, project: Project, coding_audit_id: int) -> HttpResponse:
    audit = get_object_or_404(queries.audits(request.user, project), pk=coding_audit_id)
    try:
        auditing.cancel_audit(request.user, audit)
    except InputError as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, "Canceled the audit. The first coder’s codes stand.")
    return redirect("coding:audits", project.pk)


@project_view(Role.CODER)
@require_POST
def mark_as_read(request: SignedInRequest, project: Project) -> HttpResponse:
    auditing.mark_as_read(request.user, project, cleaned_data_or_refuse(ReadAuditsForm(request.POST))["audits"])
    messages.success(request, "Marked as read.")
    return redirect("coding:audits", project.pk)


@project_view(Role.CODER)
@with_notes_kept
def next_audit(request: SignedInRequest, project: Project) -> HttpResponse:
    """Open the first chart that this coder may audit, or else go on to their ordinary queue."""
    if chart := claims.claim_first(request.user, project.pk, queries.audit_queue(request.user, project)):
        return redirect(chart)
    messages.info(request, "No audit is waiting.")
    return redirect("coding:next", project.pk)


@project_view(Role.CODER)
@require_POST
def start_audit(request: SignedInRequest, project: Project, chart_id: int) -> HttpResponse:
    """Open a chart's codes for this coder to audit."""
    with saves.once(request) as is_new:
        chart = get_chart_or_404(request, chart_id)
        if is_new:
            auditing.start_audit(request.user, chart, seen=cleaned_data_or_refuse(SeenForm(request.POST))["seen"])
    messages.success(request, "Started the audit.")
    return redirect(chart)
