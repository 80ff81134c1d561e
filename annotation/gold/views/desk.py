"""The physicians' desk. It shows a rater nothing but the note and their own work."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import push_url

from annotation.gold import seats
from annotation.gold.actions import rating
from annotation.gold.forms import MAX_COMMENT_LENGTH, CommentForm, MarkForm, RatingForm
from annotation.gold.models import Rater, Seat
from ml.evaluation.scale import SCALE
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.forms import cleaned
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight, open_note, term_highlights

RECENT_SHOWN = 8


@project_view(Role.PHYSICIAN)
def next_note(request: Request, project: Project, round_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    if rater.may_rate and (seat := rating.next_seat(rater)):
        return redirect("gold:seat", project.pk, round_id, seat.pk)
    return _desk(request, rater, None)


@project_view(Role.PHYSICIAN)
def seat_page(request: Request, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    return _desk(request, rater, get_object_or_404(seats.held(rater), pk=seat_id))


@project_view(Role.PHYSICIAN)
@require_POST
def rate(request: Request, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    sent = cleaned(RatingForm(request.POST))
    seat = rating.rate(rater, seat_id, **sent)
    messages.success(request, f"Saved: {SCALE[sent['value']]}.")
    return _go_to(request, rater, seat)


@project_view(Role.PHYSICIAN)
@require_POST
def put_off(request: Request, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    seat = rating.put_off(rater, seat_id, **cleaned(CommentForm(request.POST)))
    messages.success(
        request, "This is your last note." if seat and seat.pk == seat_id else "Put off. It will come back."
    )
    # Undo would take back the rating before, which someone who has just put a note off does not mean.
    return _go_to(request, rater, seat, hide_undo=True)


@project_view(Role.PHYSICIAN)
@require_POST
def undo(request: Request, project: Project, round_id: int, rating_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    seat = rating.undo(rater, rating_id)
    messages.success(request, "Took back your last rating.")
    return _go_to(request, rater, seat)


@project_view(Role.PHYSICIAN)
@require_POST
def mark(request: Request, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    rater, form = _rater(request, project, round_id), MarkForm(request.POST)
    seat = get_object_or_404(seats.held(rater), pk=seat_id)
    if (start := cleaned(form)["unmark"]) is None:
        rating.mark(rater, seat_id, form.span_in(seat.sampled.note.text))
    else:
        rating.unmark(rater, seat_id, start)
    messages.success(request, "Marked." if start is None else "Removed the mark.")
    return redirect("gold:seat", project.pk, round_id, seat_id)


def _rater(request: Request, project: Project, round_id: int) -> Rater:
    raters = Rater.objects.select_related("round__study")
    rater = get_object_or_404(raters, round=round_id, user=request.user.pk)
    if rater.round.study.project_id != project.pk:
        raise Http404
    rater.user = request.user
    return rater


def _go_to(request: Request, rater: Rater, seat: Seat | None, *, hide_undo: bool = False) -> HttpResponse:
    """With htmx, the reply to a save is the next note itself, which spares a round trip."""
    place = [request.project.pk, rater.round_id]
    url = reverse("gold:seat", args=[*place, seat.pk]) if seat else reverse("gold:next", args=place)
    return push_url(_desk(request, rater, seat, hide_undo), url) if request.htmx else redirect(url)


def _queue(request: Request, rater: Rater, seat: Seat | None) -> dict[str, Any]:
    """The notes that were put off, then the rated ones, the latest first."""
    columns = (
        "pk",
        "sampled",
        "rating",
        "rating__value",
        "rating__instructions",
        "put_off_at",
        "sampled__note__identifier",
    )
    held = list(seats.held(rater).values_list(*columns, named=True))
    rated = sorted((row for row in held if row.rating), key=lambda row: -row.rating)
    listed = [(row.pk, row.sampled__note__identifier, "Put off") for row in held if row.put_off_at]
    revising = "all" in request.GET or seat is None or seat.rating_id
    shown = rated if revising else rated[:RECENT_SHOWN]
    return {
        "done": len(rated),
        "total": len(held) + (seats.free_notes(rater, [row.sampled for row in held]) if rater.may_rate else 0),
        "last": rated and rated[0],
        "queue": listed + [(row.pk, row.sampled__note__identifier, SCALE[row.rating__value]) for row in shown],
        "more": len(rated) - len(shown),
    }


def _desk(request: Request, rater: Rater, seat: Seat | None, hide_undo: bool = False) -> HttpResponse:
    context = _queue(request, rater, seat) | {
        "round": rater.round,
        "rater": rater,
        "hide_undo": hide_undo,
        "may_rate": rater.may_rate,
        "desk_url": reverse("gold:next", args=[request.project.pk, rater.round_id]),
    }
    if seat:
        note = Note.objects.select_related("patient").get(pk=seat.sampled.note_id)
        marks = [Highlight(start, end, "mark") for start, end in seat.marks]
        terms = term_highlights(note, rater.round.terms) if rater.round.highlight_terms else []
        context |= {
            "seat": seat,
            "note": note,
            "notes": [open_note(request.user, note, terms + marks)],
            "marks": [(mark.start, note.text[mark.start : mark.end]) for mark in marks],
            "instructions": rater.round.study.instructions,
            "scale": SCALE.items(),
            "comment_length": MAX_COMMENT_LENGTH,
        }
    return render(request, "gold/desk.html", context)
