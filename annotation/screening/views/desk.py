"""The abstractors' desk, where they decide whether each flagged patient, a candidate, is a case.

An abstractor claims the patient whom they have open, so that no colleague gets the same one.

The desk is one page, with the queue, the patient's notes and the decision. The overseers are the project's leads and
viewers. `with_notes_kept` keeps the project's notes from being deleted while a view runs.
"""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from annotation.screening import queries
from annotation.screening.actions import deciding
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.criteria.of_patient import criteria_of_patient
from annotation.screening.form.drawing import lay_out_form
from annotation.screening.forms import DecisionForm
from annotation.screening.models import Candidate, Outcome
from annotation.screening.note_texts import NoteTexts
from annotation.screening.patient_record import PatientRecord
from annotation.screening.views.queue import claim_next_candidate, queue_context
from annotation.screening.views.saving import save_from_form
from annotation.screening.views.timeline import DeskNotes, first_page_context, reply_with_more_notes
from annotation.studies.access import study_view
from annotation.studies.models import Study
from ml.criteria.kinds import CaseCriterion
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.audit.actions import written_together
from webapp.notes import blinding, readings
from webapp.review import claims, saves

_DESK = "review"  # the name that this desk's drafts are kept under


@study_view(Role.ABSTRACTOR)
@saves.with_notes_kept
def next_candidate(request: SignedInRequest, study: Study) -> HttpResponse:
    """Claim the first patient in the queue and go to them. If none is free, say which colleagues hold the rest."""
    if candidate := claim_next_candidate(request.user, study):
        return redirect(candidate)
    claimed = queries.ready_for(request.user, study).exclude(claimed_by=None).select_related("claimed_by")
    claims_by_colleague = Counter(str(candidate.claimed_by) for candidate in claimed)
    context = {"claimed_count": claims_by_colleague.total(), "colleagues": sorted(claims_by_colleague)}
    return render(request, "screening/desk.html", _queue_context(request, study, None) | context)


@study_view(Role.ABSTRACTOR, *OVERSEERS)
@saves.with_notes_kept
@written_together()
def candidate_page(request: SignedInRequest, study: Study, candidate_id: int) -> HttpResponse:
    """Show a patient. An abstractor claims them if they are free, and drops any other claim. Anyone else only looks."""
    candidate = _candidate_or_404(request, study, candidate_id)
    return _render_desk(request, study, candidate, may_decide=_claim_if_abstractor(request, candidate))


@study_view(Role.ABSTRACTOR, *OVERSEERS)
@require_POST
@saves.with_notes_kept
def more_notes(request: SignedInRequest, study: Study, candidate_id: int) -> HttpResponse:
    """Reply with more of a long record. That renews an abstractor's claim, as reading one can outlast it."""
    candidate = _candidate_or_404(request, study, candidate_id)
    may_decide = _claim_if_abstractor(request, candidate)
    record = PatientRecord(candidate, shows_all=False)
    # Which notes come next, and which are marked as new or as evidence, depends on the decisions.
    if record.decisions:
        readings.record_patients_shown(request.user, study.project_id, [candidate.patient_id])
    context = {"candidate": candidate, "record": record, "finding": candidate.confirmation, "may_decide": may_decide}
    return reply_with_more_notes(request, study, _notes_offered(candidate, record), context)


@study_view(Role.ABSTRACTOR)
@require_POST
def decide(request: SignedInRequest, study: Study, candidate_id: int) -> HttpResponseBase:
    """Save a decision, unless the page has sent this same save before, and go on to the next patient."""
    with saves.once(request) as is_new, written_together():
        candidate = _candidate_or_404(request, study, candidate_id)
        form = DecisionForm(request.POST, study, candidate.patient_id, last=candidate.decision)

        def save(details: FindingDetails) -> None:
            sent = form.cleaned_data
            deciding.decide(
                request.user,
                candidate,
                sent["outcome"],
                note_ids_seen=sent["seen"],
                details=details,
                decision_id_seen=sent["after"],
                page=form.page_version(),
            )

        # The page's reason box began with this decision's reason.
        earlier = candidate.decisions.exclude(outcome=Outcome.ASKED).last() if candidate.decision_id else None
        said = save_from_form(request.user, form, candidate.patient, save, desk=_DESK, earlier=earlier, is_new=is_new)
    messages.success(request, said)
    return _reply_with_next_candidate(request, study)


@saves.with_notes_kept
@written_together()
def _reply_with_next_candidate(request: SignedInRequest, study: Study) -> HttpResponseBase:
    """Go on to the next patient. For htmx the reply is their desk itself, which spares two round trips."""
    candidate = claim_next_candidate(request.user, study) if request.htmx else None
    # Without htmx, the next page claims a patient. If none is free, that page says why.
    if candidate is None:
        return redirect("screening:next", study.project_id, study.pk)
    return push_url(_render_desk(request, study, candidate, may_decide=True), candidate.get_absolute_url())


def _render_desk(request: SignedInRequest, study: Study, candidate: Candidate, *, may_decide: bool) -> HttpResponse:
    """Render the desk with the patient's notes. Without `may_decide`, it has no buttons to decide with."""
    record = PatientRecord(candidate, shows_all="all" in request.GET)
    offered = _notes_offered(candidate, record)
    # The form comes first, as it fetches a short record's notes all at once.
    form = lay_out_form(
        request.user, study, offered.texts, record.outline, candidate.decision, desk=_DESK, may_edit=may_decide
    )
    page = first_page_context(request, study, offered)
    context = {
        "candidate": candidate,
        "record": record,
        "may_decide": may_decide,
        "criteria": criteria_of_patient(study, record.outline, offered.texts, request.user, page["shown_ids"]),
        "reason": record.earlier_reason,
        "all_url": f"{candidate.get_absolute_url()}?all",
        "is_without_notes": not page["notes"],
        **form,
        **page,
    }
    # Opening a note audits only its reading. Seeing a decision also bars one from being the second abstractor.
    # A criterion that asks for another study's case shows that study's decision.
    if record.decisions or not page["notes"] or study.parsed_criteria.of_kind(CaseCriterion):
        readings.record_patients_shown(request.user, study.project_id, [candidate.patient_id])
    return render(request, "screening/desk.html", _queue_context(request, study, candidate.pk) | context)


def _notes_offered(candidate: Candidate, record: PatientRecord) -> DeskNotes:
    more_url = reverse("screening:more_notes", args=[candidate.study.project_id, candidate.study_id, candidate.pk])
    texts = NoteTexts(candidate.patient_id)
    return DeskNotes(record.pages, texts, record.outline, record.preselected_evidence_ids, more_url)


def _claim_if_abstractor(request: SignedInRequest, candidate: Candidate) -> bool:
    """Claim the patient for an abstractor, dropping their other claims in the study, and say whether they got it."""
    if Role.ABSTRACTOR not in request.roles:
        return False
    others = Candidate.objects.filter(study=candidate.study_id)
    return claims.claim_and_drop_others(request.user, request.project.pk, candidate, others=others)


def _candidate_or_404(request: SignedInRequest, study: Study, candidate_id: int) -> Candidate:
    """Return the candidate, unless the user is blind to them by rating for a gold set.

    One whose flag has gone since the page was opened is found too, and so can still be decided.
    """
    candidates = blinding.without_hidden_patients(
        Candidate.objects.filter(study=study), request.user, patient_field="patient"
    )
    candidate = get_object_or_404(candidates.select_related("patient", "decision"), pk=candidate_id)
    candidate.study = study  # This spares a query for the study.
    return candidate


def _queue_context(request: SignedInRequest, study: Study, open_id: int | None) -> dict[str, Any]:
    desk_url = reverse("screening:next", args=[study.project_id, study.pk])
    return queue_context(request.user, study, desk_url, open_id)
