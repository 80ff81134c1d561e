"""The physicians' desk: the page on which they rate notes. It shows a rater nothing but the note and their own work.

A seat holds one rater's work on one note. In a view that saves, `is_new` is false if the page has sent the same save
again, having lost the reply. That is answered as the first was, and not redone.

A form's `seen` is the version of the seat that the page showed, and a save is refused if that is out of date.
`with_notes_kept` keeps the project's notes from being deleted while a view runs.
"""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from annotation.gold import seats, steps, versions, visibility
from annotation.gold.actions import rating
from annotation.gold.forms import MAX_COMMENT_LENGTH, CommentForm, MarkForm, RatingForm, UndoForm
from annotation.gold.models import Rater, SampledNote, Seat
from annotation.gold.versions import RatedVersion
from annotation.gold.views.queue import queue_context
from ml.errors import InputError
from ml.evaluation.scale import SCALE
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.audit.actions import written_together
from webapp.forms import cleaned_data_or_refuse
from webapp.notes.viewer import Highlight, open_note, term_highlights
from webapp.review import saves


@project_view(Role.PHYSICIAN)
@saves.with_notes_kept
def next_note(request: SignedInRequest, project: Project, round_id: int) -> HttpResponse:
    """Claim the rater's next seat and go to it, or say why there is none."""
    rater = _rater_or_404(request, project, round_id)
    if seat := _claim_next_seat(rater):
        return redirect("gold:seat", project.pk, round_id, seat.pk)
    return _render_desk(request, rater, seat=None)


@project_view(Role.PHYSICIAN)
@saves.with_notes_kept
def seat_page(request: SignedInRequest, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    """Show one of the rater's seats, or say that it is no longer theirs."""
    rater = _rater_or_404(request, project, round_id)
    seat = _held_seat(rater, seat_id)
    return _render_desk(request, rater, seat, why_no_seat="" if seat else seats.NO_LONGER_HELD)


@project_view(Role.PHYSICIAN)
@require_POST
def rate(request: SignedInRequest, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    """Save a rating, and reply with the next note."""
    with saves.once(request) as is_new, written_together():
        rater = _rater_or_404(request, project, round_id)
        sent = cleaned_data_or_refuse(RatingForm(request.POST))
        if is_new:
            next_seat = rating.rate(
                rater,
                seat_id,
                sent["value"],
                sent["comment"],
                instructions_number=sent["instructions"],
                version_seen=sent["seen"],
            )
        else:
            next_seat = _claim_next_seat(rater)
        messages.success(request, f"Saved: {SCALE[sent['value']]}.")
        return _reply_with_seat(request, rater, next_seat)


@project_view(Role.PHYSICIAN)
@require_POST
def put_off(request: SignedInRequest, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    """Send the note to the back of the rater's queue, and reply with the next."""
    with saves.once(request) as is_new, written_together():
        rater = _rater_or_404(request, project, round_id)
        sent = cleaned_data_or_refuse(CommentForm(request.POST))
        if is_new:
            next_seat = rating.put_off(rater, seat_id, sent["comment"], version_seen=sent["seen"])
        else:
            next_seat = _claim_next_seat(rater)
        # The note that was put off comes straight back if the rater has no other.
        is_last = next_seat is not None and next_seat.pk == seat_id
        messages.success(request, "This is your last note." if is_last else "Put off. It will come back.")
        return _reply_with_seat(request, rater, next_seat)


@project_view(Role.PHYSICIAN)
@require_POST
def undo(request: SignedInRequest, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    """Take back the rater's last step at a seat, and reply with that seat."""
    with saves.once(request) as is_new, written_together():
        rater = _rater_or_404(request, project, round_id)
        sent = cleaned_data_or_refuse(UndoForm(request.POST))
        if is_new:
            rating.undo(rater, seat_id, sent["kind"], version_seen=sent["seen"])
        messages.success(request, steps.UNDONE_MESSAGES[sent["kind"]])
        return _reply_with_seat(request, rater, _held_seat(rater, seat_id), version_seen=sent["seen"])


@project_view(Role.PHYSICIAN)
@require_POST
def mark(request: SignedInRequest, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    """Mark some words that decided the rating, or remove a mark, and reply with the same seat."""
    with saves.once(request) as is_new, written_together():
        rater = _rater_or_404(request, project, round_id)
        form = MarkForm(request.POST)
        sent = cleaned_data_or_refuse(form)
        if is_new:
            _change_marks(rater, seat_id, form)
        messages.success(request, "Marked." if sent["unmark"] is None else "Removed the mark.")
        return _reply_with_seat(request, rater, _held_seat(rater, seat_id), version_seen=sent["seen"])


def _change_marks(rater: Rater, seat_id: int, form: MarkForm) -> None:
    """Remove the mark that the form names, or else mark the words that it gives."""
    sent = form.cleaned_data
    if sent["unmark"] is not None:
        rating.unmark(rater, seat_id, start=sent["unmark"], version_seen=sent["seen"])
    elif seat := _held_seat(rater, seat_id):
        rating.mark(rater, seat_id, form.span_in(seat.sampled.note.text), version_seen=sent["seen"])
    else:
        raise InputError(seats.NO_LONGER_HELD)


def _rater_or_404(request: SignedInRequest, project: Project, round_id: int) -> Rater:
    """Return the user's part in the round, with the round and its study, in one query."""
    raters = Rater.objects.select_related("round__study")
    rater = get_object_or_404(raters, round=round_id, user=request.user.pk)
    if rater.round.study.project_id != project.pk:
        raise Http404
    rater.user = request.user  # This spares a query for the account.
    return rater


def _claim_next_seat(rater: Rater) -> Seat | None:
    """Claim the rater's next seat. Return None if none is left, or they have left the round or it is not open."""
    return rating.next_seat(rater) if rater.may_rate else None


def _held_seat(rater: Rater, seat_id: int) -> Seat | None:
    return seats.held_by(rater).filter(pk=seat_id).first()


def _reply_with_seat(
    request: SignedInRequest, rater: Rater, seat: Seat | None, version_seen: RatedVersion | None = None
) -> HttpResponse:
    """Reply to a save with the seat to show. For htmx that is the desk itself, which spares a round trip.

    `version_seen` is what the save was sent with, and is given only if `seat` is the one that it changed.
    """
    round_args = [request.project.pk, rater.round_id]
    url = reverse("gold:seat", args=[*round_args, seat.pk]) if seat else reverse("gold:next", args=round_args)
    if not request.htmx:
        return redirect(url)
    # The page gets the version that this save made, even if the seat has changed again since. The page may keep its
    # old comment box, and with a later version its next save could overwrite a comment that it never showed.
    version = version_seen.following() if version_seen else None
    return push_url(_render_desk(request, rater, seat, version), url)


def _render_desk(
    request: SignedInRequest,
    rater: Rater,
    seat: Seat | None,
    version: RatedVersion | None = None,
    why_no_seat: str = "",
) -> HttpResponse:
    """Render the desk with the seat's note, or with no note if `seat` is None.

    `version` is for the page to send with its next save, in place of the seat's present one.
    """
    context: dict[str, Any] = {
        "round": rater.round,
        "rater": rater,
        "why_no_seat": why_no_seat,
        "desk_url": reverse("gold:next", args=[request.project.pk, rater.round_id]),
    }
    # Finished work is hidden while the user is rating some of the same patients in another round.
    if not visibility.may_see_own_ratings(rater):
        return render(request, "gold/desk.html", context | {"is_hidden": True})
    context |= queue_context(rater, seat, show_all="all" in request.GET)
    if seat:
        context |= _note_context(request, rater, seat, version)
    return render(request, "gold/desk.html", context)


def _note_context(request: SignedInRequest, rater: Rater, seat: Seat, version: RatedVersion | None) -> dict[str, Any]:
    """Open the seat's note, which audits the reading, and return the context of the note's and the rating's panes."""
    # This fetches the note and its patient in one query.
    seat.sampled = SampledNote.objects.select_related("note__patient").get(pk=seat.sampled_id)
    note = seat.sampled.note
    marks = [Highlight(start, end, key="mark") for start, end in seat.marks]
    terms = term_highlights(note, rater.round.terms) if rater.round.highlight_terms else []
    return {
        "seat": seat,
        "version": version or versions.of_seat(seat),
        "note": note,
        "notes": [open_note(request.user, note, terms + marks)],
        "marks": [(mark.start, note.text[mark.start : mark.end]) for mark in marks],
        "instructions": rater.round.study.instructions,
        "scale": SCALE.items(),
        "comment_length": MAX_COMMENT_LENGTH,
    }
