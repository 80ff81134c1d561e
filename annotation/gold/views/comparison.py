"""One note with all its ratings side by side. The adjudicator rules here."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.gold import results, visibility
from annotation.gold.actions import adjudication
from annotation.gold.actions.rounds import note_reading
from annotation.gold.forms import RulingForm
from annotation.gold.models import RULINGS, Round
from annotation.gold.views.rounds import round_of
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned
from webapp.notes.viewer import Highlight, open_note


@project_view(Role.PHYSICIAN, *OVERSEERS)
def next_disputed(request: Request, project: Project, round_id: int) -> HttpResponse:
    context = _shell(request, round_of(project, round_id))
    if note := next((note for note in context["queue"] if note.awaits_ruling), None):
        return redirect("gold:compare", project.pk, round_id, note.sampled.pk)
    return render(request, "gold/comparison.html", context)


@project_view(Role.PHYSICIAN, *OVERSEERS)
def compare(request: Request, project: Project, round_id: int, sampled_id: int) -> HttpResponse:
    round = round_of(project, round_id)
    context = _shell(request, round)
    sampled = get_object_or_404(round.sample, pk=sampled_id)
    rated, note = results.rated_note(sampled), sampled.note
    marks = [Highlight(start, end, "mark") for rating in rated.ratings for start, end in rating.marks]
    context |= {
        "rated": rated,
        "ratings": [(rating, [note.text[start:end] for start, end in rating.marks]) for rating in rated.ratings],
        "note": note,
        "notes": [open_note(request.user, note, marks)],
        "choices": RULINGS.items(),
    }
    return render(request, "gold/comparison.html", context)


@project_view(Role.PHYSICIAN)
@require_POST
def rule(request: Request, project: Project, round_id: int, sampled_id: int) -> HttpResponse:
    sampled = get_object_or_404(round_of(project, round_id).sample, pk=sampled_id)
    ruling = adjudication.rule(request.user, sampled, **cleaned(RulingForm(request.POST)))
    messages.success(request, f"Saved: {ruling.get_label_display()}.")
    return redirect("gold:next_disputed", project.pk, round_id)


def _shell(request: Request, round: Round) -> dict[str, Any]:
    visibility.require_sighted(request.user, round)
    may_rule = Role.PHYSICIAN in request.roles and visibility.may_adjudicate(request.user, round)
    if not (may_rule or request.roles & set(OVERSEERS) or visibility.may_discuss(request.user, round)):
        raise PermissionDenied
    note_reading(request.user, round)
    disputed = [note for note in results.rated_notes(round) if note.is_disputed]
    return {"round": round, "may_rule": may_rule, "queue": disputed, "ruled": sum(bool(n.ruling) for n in disputed)}
