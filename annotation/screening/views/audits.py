"""Planning a recall audit, following it, and its statement.

An audit reads a random sample of the patients with no flagged note, to show that at least a target share of the cases
were flagged. Each audit of the same flags is one look, or try, and the lead plans how many to allow.

A snapshot is the study's counts of flagged and unflagged patients at this moment. The statement is a closed audit's
printable result: "With 95% confidence, at least X% of the patients who are cases were flagged." The overseers are the
project's leads and viewers.
"""

from typing import NamedTuple

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.screening import auditing, queries
from annotation.screening.actions import audits as actions
from annotation.screening.counts import AuditPlanCounts, counts_of
from annotation.screening.flagging import point_at
from annotation.screening.forms import AuditForm
from annotation.screening.models import Audit, AuditOutcome
from annotation.screening.population import Snapshot
from annotation.studies.access import study_view
from annotation.studies.models import Study
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import show_refusals_on
from webapp.notes import readings
from webapp.notes.counts.showing import Counted

_USUAL_TARGET = 95


class AuditProposal(NamedTuple):
    """The audit that the planning page describes."""

    target: int  # in percent
    looks: int
    size: int

    @property
    def key(self) -> str:
        """Return the value of the Start button, by which a later request knows what the page described."""
        return f"{self.target}-{self.looks}-{self.size}"


@study_view(*OVERSEERS)
def audits(request: SignedInRequest, study: Study) -> HttpResponse:
    """List the study's audits, and plan the next.

    Every button but Start shows the form again, with what that audit would cost and could show.
    """
    # The plan that starts is checked against the study as it is, and the audit then makes its own counts.
    is_starting = "start" in request.POST
    counts = counts_of(study)
    counted = Counted(counts.present_counts(AuditPlanCounts)) if is_starting else counts.counts_to_show(AuditPlanCounts)
    snapshot, next_try, has_run_dry = counted.counts
    form = AuditForm(
        request.POST or None, initial={"target": _USUAL_TARGET, "looks": next_try.looks or 1, "size": None}
    )
    # The first try fixes the number of looks for those that follow it.
    form.fields["looks"].disabled = next_try.looks is not None
    proposal = _proposal_from(form, snapshot)
    if form.is_valid() and is_starting:
        # Only the plan that the page described can start.
        if request.POST["start"] != proposal.key:
            form.add_error(None, "The plan has changed. Check it below, and then start.")
        else:
            with show_refusals_on(form):
                audit = actions.start(request.user, study, proposal.target, proposal.size, proposal.looks)
                return redirect(audit)

    earlier_audits = _audits_of(study)
    context = {
        "study": study,
        "form": form,
        "counted": counted,
        "snapshot": snapshot,
        "next_try": next_try,
        "proposal": proposal,
        "obstacle": auditing.obstacle_to_starting(snapshot, proposal.target, proposal.size, proposal.looks),
        # This is an estimate, from the average number of notes that an unflagged patient has.
        "notes_to_read": round(proposal.size * snapshot.unflagged_notes / snapshot.unflagged) if proposal.size else 0,
        "sizes_by_target": auditing.sample_sizes_by_target(snapshot, proposal.looks),
        "bounds": auditing.possible_bounds(snapshot, proposal.size, proposal.looks),
        "has_run_dry": has_run_dry,
        "audits": earlier_audits.reverse(),
        "is_under_way": earlier_audits.filter(closed_at=None).exists(),
    }
    return render(request, "screening/audits.html", context)


def _audits_of(study: Study) -> QuerySet[Audit]:
    """Return the study's audits without their lists of flagged patients, which are long and which no page shows."""
    return Audit.objects.filter(study=study).defer("flagged_ids")


def _proposal_from(form: AuditForm, snapshot: Snapshot) -> AuditProposal:
    """Return the audit that the form asks for, or its initial one if it is unsent or not valid.

    A size larger than can be drawn adds an error to the form, so the second `is_valid()` can differ from the first.
    With no size, one is suggested.
    """
    largest_size = min(snapshot.unflagged, auditing.MOST_PATIENTS)
    if form.is_valid() and (form.cleaned_data["size"] or 0) > largest_size:
        form.add_error("size", f"There are only {largest_size:,} patients to draw from.")
    values = form.cleaned_data if form.is_valid() else form.initial
    size = values["size"] or min(_suggested_size(snapshot, values["target"], values["looks"]), largest_size)
    return AuditProposal(values["target"], values["looks"], size)


def _suggested_size(snapshot: Snapshot, target: int, looks: int) -> int:
    """Return a size that meets the target even if one patient is a case, or failing that if none is, or else 1."""
    if_one_is_a_case = auditing.patients_to_read(snapshot, target, looks, cases=1)
    if_none_is = auditing.patients_to_read(snapshot, target, looks, cases=0)
    return if_one_is_a_case or if_none_is or 1


@study_view(*OVERSEERS)
def audit_page(request: SignedInRequest, study: Study, audit_id: int) -> HttpResponse:
    """Show a closed audit's statement.

    For an open one, tell how many patients are read, and nothing of the findings.
    """
    audit = get_object_or_404(_audits_of(study), pk=audit_id)
    read_count = audit.seats.exclude(finding=None).count()
    context = {"study": study, "audit": audit, "read": read_count, "unread": audit.size - read_count}
    if audit.closed_at is None:
        return render(request, "screening/audit.html", context)
    read_seats = queries.audit_seats(request.user, audit).exclude(finding=None).select_related("patient", "finding")
    # A patient of whom the reader could not tell counts as missed, as a case does.
    missed = read_seats.exclude(finding__outcome=AuditOutcome.NOT_A_CASE).order_by("pk")
    readings.record_patients_shown(request.user, study.project_id, (seat.patient_id for seat in missed))
    context |= {
        "missed": missed,
        "point": point_at(audit.version, audit.method.get("recall")),
        "readers": User.objects.filter(pk__in=audit.seats.values("finding__created_by")).order_by("pk"),
        "others": _audits_of(study).exclude(pk=audit.pk),
    }
    return render(request, "screening/statement.html", context)


@study_view(Role.LEAD)
@require_POST
def close(request: SignedInRequest, study: Study, audit_id: int) -> HttpResponse:
    """Close the audit. `with_unread` is the check box by which the lead agrees to count unread patients as cases."""
    audit = get_object_or_404(Audit, study=study, pk=audit_id)
    actions.close(request.user, audit, with_unread="with_unread" in request.POST)
    return redirect(audit)
