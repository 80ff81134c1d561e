"""The physicians' desk."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.gold import seats
from annotation.gold.actions import rating
from annotation.gold.forms import RatingForm
from annotation.gold.models import Rater
from ml.evaluation.scale import SCALE
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.forms import cleaned
from webapp.notes.viewer import open_note, term_highlights
from webapp.review.work import QUEUE_SHOWN


@project_view(Role.PHYSICIAN)
def next_note(request: Request, project: Project, round_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    if rater.round.is_open and (seat := rating.next_seat(rater)):
        return redirect("gold:seat", project.pk, round_id, seat.pk)
    return render(request, "gold/desk.html", _queue(rater))


@project_view(Role.PHYSICIAN)
def seat_page(request: Request, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    rater = _rater(request, project, round_id)
    seat = get_object_or_404(seats.held(rater).select_related("sampled__note__patient", "rating"), pk=seat_id)
    note = seat.sampled.note
    terms = rater.round.terms if rater.round.highlight_terms else []
    opened = open_note(request.user, note, term_highlights(note, terms))
    context = {"seat": seat, "note": note, "notes": [opened], "scale": SCALE.items()}
    return render(request, "gold/desk.html", _queue(rater) | context)


@project_view(Role.PHYSICIAN)
@require_POST
def rate(request: Request, project: Project, round_id: int, seat_id: int) -> HttpResponse:
    saved = rating.rate(_rater(request, project, round_id), seat_id, **cleaned(RatingForm(request.POST)))
    messages.success(request, f"Saved: {saved.get_value_display()}.")
    return redirect("gold:next", project.pk, round_id)


def _rater(request: Request, project: Project, round_id: int) -> Rater:
    raters = Rater.objects.select_related("round__study", "user")
    return get_object_or_404(raters, round=round_id, round__study__project=project, user=request.user)


def _queue(rater: Rater) -> dict[str, Any]:
    rated = seats.held(rater).exclude(rating=None)
    done, left = rated.count(), seats.notes_left(rater)
    recent = rated.select_related("rating", "sampled__note").defer("sampled__note__text").order_by("-rating")
    return {"round": rater.round, "done": done, "total": done + left, "queue": recent[:QUEUE_SHOWN]}
