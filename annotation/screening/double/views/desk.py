"""The desk at which a second abstractor records a patient again. Nothing on it comes from the first one's answers.

Nor may it record an ordinary showing of the patient's status, as that would bar its user from this very patient.
`with_notes_kept` keeps the project's notes from being deleted while a view runs.
"""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from annotation.screening.actions.findings import FindingDetails
from annotation.screening.criteria.of_patient import criteria_of_patient
from annotation.screening.double import queries, recording
from annotation.screening.double.forms import SecondFindingForm
from annotation.screening.form.drawing import lay_out_form
from annotation.screening.models import SecondSeat
from annotation.screening.note_texts import NoteTexts
from annotation.screening.outline import RecordOutline
from annotation.screening.paging import NotePages
from annotation.screening.views.saving import save_from_form
from annotation.screening.views.timeline import DeskNotes, first_page_context, reply_with_more_notes
from annotation.studies.access import study_view
from annotation.studies.models import Study
from ml.criteria.kinds import CaseCriterion
from ml.errors import InputError
from webapp import counting
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.audit.actions import record_readings, written_together
from webapp.review import claims, saves

_RECENT_SHOWN = 10
_DESK = "second"  # the name that this desk's drafts are kept under


@study_view(Role.ABSTRACTOR)
@saves.with_notes_kept
def next_seat(request: SignedInRequest, study: Study) -> HttpResponse:
    """Claim the next patient and go to them, or say that there is none."""
    if seat := _claim_next_seat(request, study):
        return redirect(_address_of(study, seat))
    return render(request, "screening/double/desk.html", _queue_context(request, study))


@study_view(Role.ABSTRACTOR)
@saves.with_notes_kept
@written_together()
def seat_page(request: SignedInRequest, study: Study, seat_id: int) -> HttpResponse:
    """Show a patient who is open to the user. If they are unread, claim them, and let go of any other unread one."""
    seat = _seat_or_404(request, study, seat_id)
    if not _claim_if_open(request, study, seat):
        messages.info(request, recording.NOT_OPEN)
        return redirect("screening:second_next", study.project_id, study.pk)
    return _render_desk(request, study, seat)


@study_view(Role.ABSTRACTOR)
@require_POST
@saves.with_notes_kept
def more_notes(request: SignedInRequest, study: Study, seat_id: int) -> HttpResponse:
    """Reply with more of a long record. That renews the user's claim, as reading one can outlast it."""
    seat = _seat_or_404(request, study, seat_id)
    if not _claim_if_open(request, study, seat):
        raise InputError(recording.NOT_OPEN)
    offered = _notes_offered(study, seat, RecordOutline(study, seat.candidate.patient_id), shows_all=False)
    return reply_with_more_notes(request, study, offered, {"may_decide": True})


@study_view(Role.ABSTRACTOR)
@require_POST
def save_finding(request: SignedInRequest, study: Study, seat_id: int) -> HttpResponseBase:
    """Save the finding, unless the page has sent this same save before, and go on to the next patient."""
    with saves.once(request) as is_new:
        seat = _seat_or_404(request, study, seat_id)
        patient = seat.candidate.patient
        # A colleague's finding must not shape even the reply to a save that is refused.
        earlier = seat.second if seat.second and seat.second.created_by == request.user else None
        form = SecondFindingForm(request.POST, study, patient.pk, last=earlier)

        def save(details: FindingDetails) -> None:
            sent = form.cleaned_data
            recording.save_second_finding(
                request.user,
                seat,
                sent["outcome"],
                note_ids_seen=sent["seen"],
                details=details,
                finding_id_seen=sent["after"],
                page=form.page_version(),
            )

        said = save_from_form(request.user, form, patient, save, desk=_DESK, earlier=earlier, is_new=is_new)
    messages.success(request, said)
    return _reply_with_next_seat(request, study)


@saves.with_notes_kept
@written_together()
def _reply_with_next_seat(request: SignedInRequest, study: Study) -> HttpResponse:
    """Go on to the next patient. For htmx the reply is their desk itself, which spares two round trips."""
    seat = _claim_next_seat(request, study) if request.htmx else None
    if seat is None:
        return redirect("screening:second_next", study.project_id, study.pk)
    return push_url(_render_desk(request, study, seat), _address_of(study, seat))


def _render_desk(request: SignedInRequest, study: Study, seat: SecondSeat) -> HttpResponse:
    outline = RecordOutline(study, seat.candidate.patient_id)
    offered = _notes_offered(study, seat, outline, shows_all="all" in request.GET)
    page = first_page_context(request, study, offered)
    context = {
        "seat": seat,
        "may_decide": True,
        "newest_note_id": outline.newest_note_id,
        "all_url": f"{_address_of(study, seat)}?all",
        "criteria": criteria_of_patient(study, outline, offered.texts, request.user, page["shown_ids"]),
        **lay_out_form(request.user, study, offered.texts, outline, seat.second, desk=_DESK, may_edit=True),
        **page,
    }
    # Such a criterion shows another study's decision, which bars the user from being the second abstractor there.
    if study.parsed_criteria.of_kind(CaseCriterion):
        reading = (seat.pk, outline.patient_id)
        record_readings(queries.SHOWING_AT_A_SEAT, request.user, study.project_id, SecondSeat, [reading])
    return render(request, "screening/double/desk.html", _queue_context(request, study) | context)


def _claim_next_seat(request: SignedInRequest, study: Study) -> SecondSeat | None:
    return claims.claim_first(request.user, study.project_id, queries.queue(request.user, study))


def _address_of(study: Study, seat: SecondSeat) -> str:
    return reverse("screening:second_seat", args=[study.project_id, study.pk, seat.pk])


def _seat_or_404(request: SignedInRequest, study: Study, seat_id: int) -> SecondSeat:
    seats = queries.visible_seats(request.user, study).select_related("candidate__patient", "second")
    return get_object_or_404(seats, pk=seat_id)


def _claim_if_open(request: SignedInRequest, study: Study, seat: SecondSeat) -> bool:
    """Say whether the user may record the patient. An unread one is claimed, in place of any other."""
    is_open = queries.open_to(request.user, study).filter(pk=seat.pk).exists()
    if not is_open or seat.second:
        return is_open
    unread = SecondSeat.objects.filter(candidate__study=study, second=None)
    return claims.claim_and_drop_others(request.user, study.project_id, seat, others=unread)


def _notes_offered(study: Study, seat: SecondSeat, outline: RecordOutline, *, shows_all: bool) -> DeskNotes:
    """Offer the flagged notes, and those that were on the screen when the patient was first reviewed.

    What later decisions showed depended on the evidence that was chosen, so it is left out. With `shows_all`, every
    note is due.
    """
    read_ids = set(seat.candidate.decisions.earliest("pk").notes.values_list("pk", flat=True))
    evidence_ids = set()
    if seat.second:
        read_ids.update(seat.second.notes.values_list("pk", flat=True))
        evidence_ids = set(seat.second.evidence.values_list("pk", flat=True))
    latest_ids = outline.latest_first()
    due_ids = [*outline.likeliest_first(), *(note_id for note_id in latest_ids if note_id in read_ids)]
    if shows_all or not due_ids:
        due_ids += latest_ids
    if len(set(due_ids)) == 1:  # The only note can only be the evidence.
        evidence_ids = set(due_ids)
    pages = NotePages(due_ids, latest_ids, flagged_ids=outline.flagged_ids)
    more_url = reverse("screening:second_more_notes", args=[study.project_id, study.pk, seat.pk])
    return DeskNotes(pages, NoteTexts(outline.patient_id), outline, evidence_ids, more_url)


def _queue_context(request: SignedInRequest, study: Study) -> dict[str, Any]:
    """Return the left pane's context: how many patients wait, and the latest that the user can still change."""
    own = queries.open_to(request.user, study).filter(second__isnull=False)
    return {
        "study": study,
        "waiting_count": counting.count_up_to_limit(queries.queue(request.user, study)),
        "recent": list(own.select_related("candidate__patient", "second").order_by("-second_id")[:_RECENT_SHOWN]),
    }
