"""Coding audits: a lead has finalized encounters looked at again by another coder, the auditor.

A chart is an encounter at the coders' desk, and its sheet holds its codes. While its audit waits, a chart stays
finalized. Starting the audit opens it again, and the auditor's finalizing ends the audit. That set then stands in place
of the first coder's, so it is the one that is exported and learned from.
"""

import math
import random
from collections.abc import Collection
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from coding import changes, queries
from coding.actions.steps import lock_chart, save_step
from coding.actions.suggesting import start_suggesting
from coding.audits.changes import KINDS_THAT_CHANGE_A_CODE, is_an_audit_changes_name
from coding.audits.picking import AuditDraw, charts_to_draw_from
from coding.coded_set import read_coded_set
from coding.models import CANCEL_AUDIT, Chart, CodingAudit, Finalisation
from coding.seen import PageState
from coding.sheet import Sheet
from coding.workspace import Workspace
from ml.errors import InputError
from webapp.accounts.actions import lock_project
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import people_with, require_role
from webapp.audit.actions import record_action
from webapp.review import actions as questions
from webapp.review import notices
from webapp.review.saves import OutOfDateError

MOST_DRAWN = 2000


@transaction.atomic
def draw_audits(user: User, project: Project, draw: AuditDraw) -> int:
    """Draw a share of the finalized charts for audit, rounded up, and return how many were drawn.

    Codes that have been audited, or that wait for it, are not drawn again.
    """
    require_role(user, project.pk, Role.LEAD)
    lock_project(project.pk)
    if not 1 <= draw.percent <= 100:
        raise InputError("The share is from 1% to 100%.")
    unaudited = charts_to_draw_from(user, project, draw).filter(audit=None, finalisation__ended_audit=None)
    chart_ids = list(unaudited.values_list("pk", flat=True))
    if not chart_ids:
        raise InputError("No finalized encounter matches that has not been drawn already.")
    count = len(chart_ids) if draw.identifiers else math.ceil(len(chart_ids) * draw.percent / 100)
    if count > MOST_DRAWN:
        raise InputError(f"That is {count:,} encounters, and one draw takes {MOST_DRAWN:,}. Choose a smaller share.")

    # A coder may have reopened one since it was listed.
    still_finalised = Chart.objects.filter(pk__in=random.sample(chart_ids, count), finalisation__isnull=False)
    drawn = list(still_finalised.select_for_update(of=["self"]).order_by("pk"))
    _require_another_coder(project, drawn)
    audits = CodingAudit.objects.bulk_create(
        CodingAudit(chart=chart, first_id=chart.finalisation_id, is_random=draw.is_random, created_by=user)
        for chart in drawn
        if chart.finalisation_id
    )
    for chart, audit in zip(drawn, audits, strict=True):
        chart.audit = audit
    Chart.objects.bulk_update(drawn, ["audit"], batch_size=200)
    record_action("coding_audit.draw", user, project.pk, *audits)
    return len(audits)


def _require_another_coder(project: Project, drawn: Collection[Chart]) -> None:
    """Refuse a draw that holds a chart which no coder but its own could audit."""
    coder_ids = set(people_with(Role.CODER, project.pk).values_list("pk", flat=True))
    finalisations = Finalisation.objects.filter(
        pk__in=[chart.finalisation_id for chart in drawn if chart.finalisation_id]
    )
    if any(coder_ids <= {first_coder_id} for first_coder_id in finalisations.values_list("created_by", flat=True)):
        raise InputError("No one may audit their own codes. Give another person the coder’s role first.")


@transaction.atomic
def cancel_waiting_audits(user: User, project: Project) -> int:
    """Take back every audit that no auditor has started, and return how many there were."""
    require_role(user, project.pk, Role.LEAD)
    lock_project(project.pk)
    waiting = queries.finalised(user, project).filter(audit__isnull=False).select_for_update(of=["self"])
    audits = list(CodingAudit.objects.filter(pk__in=list(waiting.values_list("audit", flat=True))))
    record_action("coding_audit.cancel", user, project.pk, *audits)
    CodingAudit.objects.filter(pk__in=[audit.pk for audit in audits]).delete()
    return len(audits)


@transaction.atomic
def cancel_audit(user: User, audit: CodingAudit) -> None:
    """Take back one audit that has not ended. If it is under way, the first coder's codes stand again."""
    project_id = audit.chart.project_id
    require_role(user, project_id, Role.LEAD)
    lock_project(project_id)
    chart = Chart.objects.select_for_update().filter(audit=audit).first()
    if chart is None:
        raise InputError("That audit has ended already.")
    chart.audit = None
    if not chart.finalisation_id:
        _put_back_first_codes(user, chart, audit.first)
    record_action("coding_audit.cancel", user, project_id, audit)
    audit.delete()


def _put_back_first_codes(user: User, chart: Chart, first: Finalisation) -> None:
    """Undo the auditor's edits, withdraw their question, and save the chart as finalized by its first coder."""
    # Finalizing left no step that can be undone, so the earliest that can is the auditor's first edit.
    if first_edit := chart.steps.filter(sheet_before__isnull=False).order_by("pk").first():
        chart.saved_sheet = first_edit.sheet_before
        auditors_choice = (chart.setting, chart.date)
        chart.choose_date_and_setting()
        # Its suggestions may be for the auditor's setting or date, so a reopening must bring new ones.
        if (chart.setting, chart.date) != auditors_choice:
            chart.is_pending = True
    # Erasing a note makes the edits before it final.
    if list(Workspace(chart).coded_set.codes) != list(read_coded_set(first).codes):
        raise InputError("The first coder’s codes can no longer be put back, so an auditor must finish this audit.")
    chart.steps.update(sheet_before=None)
    if chart.question:
        questions.withdraw(user, chart.question)
    chart.question = None
    chart.claimed_by = None
    chart.claimed_until = None
    chart.touched_at = None
    chart.finalisation = first
    save_step(user, chart, CANCEL_AUDIT, "Canceled the audit")


@transaction.atomic
def start_audit(user: User, chart: Chart, seen: PageState | None = None) -> None:
    """Open a chart that waits for its audit, for this coder to change. `seen` is what their page showed."""
    lock_chart(user, chart)
    if not chart.audit_id:
        raise OutOfDateError("This encounter is not waiting for an audit.")
    if seen:
        changes.require_same_notes_and_codes(user, Workspace(chart), seen)
    if not chart.finalisation_id:
        return  # It is under way already, and is now this coder's.
    chart.finalisation = None
    chart.saved_sheet = _without_the_first_coders_traces(chart.sheet).as_json()
    save_step(user, chart, "audit", "Started the audit")
    # A pending chart is one that the model in use has yet to read. The job skipped it while it was finalized.
    if chart.is_pending:
        start_suggesting(chart.project)


def _without_the_first_coders_traces(sheet: Sheet) -> Sheet:
    """Return the same codes, with no record of earlier swaps or earlier audits' reasons to be taken for this one's."""
    lines = tuple(line._replace(instead_of=None) for line in sheet.lines)
    overrides = {name: reason for name, reason in sheet.overrides.items() if not is_an_audit_changes_name(name)}
    cleaned = replace(sheet, lines=lines, overrides=overrides)
    return cleaned.with_first_as_chosen() if lines else cleaned


def end_audit(workspace: Workspace, audit: CodingAudit, reviewed: Finalisation) -> None:
    """Record what the auditor changed, as they finalize the chart. The caller has locked the chart, and saves it."""
    chart = workspace.chart
    first_set = read_coded_set(audit.first)
    reviewed_set = workspace.coded_set
    audit.reviewed = reviewed
    audit.changes = [
        {"kind": change.kind, "description": change.description, "reason": workspace.override_reason(change.finding)}
        for change in workspace.audit_changes
    ]
    audit.codes_kept = len({assigned.code for assigned in first_set.codes} & set(workspace.sheet.codes))
    audit.codes_changed = sum(change.kind in KINDS_THAT_CHANGE_A_CODE for change in workspace.audit_changes)
    audit.is_principal_changed = first_set.principal != reviewed_set.principal
    audit.first_drg = first_set.drg(chart).drg or ""
    audit.reviewed_drg = reviewed_set.drg(chart).drg or ""
    audit.save()
    chart.audit = None


@transaction.atomic
def mark_as_read(user: User, project: Project, audit_ids: Collection[int]) -> None:
    """Record that this coder has read these audits of their own work. Any other id is passed over."""
    require_role(user, project.pk, Role.CODER)
    audits = list(queries.unread_audits(user, project).filter(pk__in=audit_ids))
    CodingAudit.objects.filter(pk__in=[audit.pk for audit in audits]).update(read_at=timezone.now())
    record_action("coding_audit.read", user, project.pk, *audits)
    # The coder has now done some work, so they may be emailed about new work again.
    notices.has_acted(user, project.pk)
