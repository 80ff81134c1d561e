"""A round's results and its gold sets.

Someone who is rating any of the round's patients is blind, and anyone else is sighted. Each page asks which the reader
is, and shows ratings only to the sighted.

A round is a sample of notes that physicians rate, and an adjudicator then rules on those that they did not agree on.
Freezing it stores its labels and figures as a gold set. The overseers are the project's leads and viewers.
`with_notes_kept` keeps the project's notes from being deleted while a view runs.
"""

from collections.abc import Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.gold import obstacles, pools, results, seats, tables, visibility
from annotation.gold.actions import gold_sets
from annotation.gold.actions.rounds import record_reading_of_ratings
from annotation.gold.models import GoldSet, Round, counted_ratings
from annotation.gold.selections import parse_selection
from annotation.gold.views.rounds import round_of
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.notes import readings
from webapp.review import saves

_NOTES_ON_A_PAGE = 100


@project_view(*OVERSEERS)
@saves.with_notes_kept
def round_page(request: SignedInRequest, project: Project, round_id: int) -> HttpResponse:
    return _render_round(request, round_of(project, round_id))


def _render_round(request: SignedInRequest, round: Round, problem: str = "") -> HttpResponse:
    """Render a round's page, with its figures if the reader is sighted. `problem` is a refusal to show on top."""
    counted = counted_ratings().filter(sampled__round=round)
    rating_counts = dict(counted.values_list("rater").annotate(Count("pk")))
    context: dict[str, Any] = {
        "study": round.study,
        "round": round,
        "raters": [(rater, rating_counts.get(rater.pk, 0)) for rater in round.raters.all()],
        "raters_present": list(seats.raters_present(round)),
        "problem": problem,
        "obstacles_to_rating": list(obstacles.obstacles_to_rating(round)),
        "obstacle_to_ruling": obstacles.obstacle_to_ruling(round),
        # The form that freezes the round sends this hash back, and is refused if a ruling has changed meanwhile.
        "rulings_seen": results.digest_of_rulings(round),
        "size": round.sample.count(),
        "is_ready_to_close": round.is_open and not seats.count_lacking(round),
        "pools": pools.pools_of(round),
        "remarks": list(pools.remarks_on_sample(round)),
        "blind": not visibility.is_sighted(request.user, round),
        # There is no current gold set if the round has never been frozen, or has changed since.
        "gold_set": results.current_gold_set(round),
    }
    if rating_counts and not context["blind"]:
        record_reading_of_ratings(request.user, round)
        figures = results.compute_figures(round, results.rated_notes(round))
        notes_url = reverse("gold:round_notes", args=[request.project.pk, round.pk])
        context |= tables.figures_context(round, figures, notes_url)
    return render(request, "gold/round.html", context)


@project_view(*OVERSEERS)
@saves.with_notes_kept
def round_notes(request: SignedInRequest, project: Project, round_id: int) -> HttpResponse:
    """List the notes behind one of the counts on the round's page."""
    round = round_of(project, round_id)
    visibility.require_sighted(request.user, round)
    record_reading_of_ratings(request.user, round)
    return _render_note_list(request, round, source=round, notes=results.rated_notes(round))


@project_view(Role.LEAD)
@require_POST
def freeze(request: SignedInRequest, project: Project, round_id: int) -> HttpResponse:
    """Freeze the round as a gold set and go to it. If a ruling has changed meanwhile, show the round again."""
    round = round_of(project, round_id)
    try:
        return redirect(gold_sets.freeze(request.user, round, rulings_seen=request.POST.get("rulings_seen", "")))
    except saves.OutOfDateError as error:
        return _render_round(request, round, problem=str(error))


@project_view(*OVERSEERS)
@saves.with_notes_kept
def gold_set_page(request: SignedInRequest, project: Project, gold_set_id: int) -> HttpResponse:
    """Show a gold set's report: its methods, the instructions that its raters followed, and its frozen figures."""
    gold_set = _visible_gold_set(request, project, gold_set_id)
    instructions_followed = counted_ratings().filter(sampled__round=gold_set.round).values("instructions")
    context = {
        "study": gold_set.study,
        "round": gold_set.round,
        "gold_set": gold_set,
        "instructions": gold_set.study.instruction_versions.filter(pk__in=instructions_followed).order_by("number"),
    }
    notes_url = reverse("gold:gold_set_notes", args=[project.pk, gold_set.pk])
    return render(
        request, "gold/gold_set.html", context | tables.figures_context(gold_set.round, gold_set.figures, notes_url)
    )


@project_view(*OVERSEERS)
@saves.with_notes_kept
def gold_set_notes(request: SignedInRequest, project: Project, gold_set_id: int) -> HttpResponse:
    """List the notes behind one of a gold set's counts, with their rulings as they were frozen."""
    gold_set = _visible_gold_set(request, project, gold_set_id)
    return _render_note_list(request, gold_set.round, source=gold_set, notes=results.frozen_notes(gold_set))


def _visible_gold_set(request: SignedInRequest, project: Project, gold_set_id: int) -> GoldSet:
    gold_set = get_object_or_404(GoldSet, study__project=project, pk=gold_set_id)
    visibility.require_sighted(request.user, gold_set.round)
    return gold_set


def _render_note_list(
    request: SignedInRequest, round: Round, source: Round | GoldSet, notes: Sequence[results.RatedNote]
) -> HttpResponse:
    """Render a page of those notes that the query string selects. `source` is what the page links back to."""
    try:
        selection = parse_selection(round, request.GET.dict())
    except KeyError:
        raise Http404 from None
    selected = [note for note in notes if selection.includes(note)]
    page = Paginator(selected, _NOTES_ON_A_PAGE).get_page(request.GET.get("page"))
    readings.record_patients_shown(request.user, request.project.pk, (note.sampled.note.patient_id for note in page))
    context = {"study": round.study, "round": round, "source": source, "title": selection.title, "page": page}
    return render(request, "gold/notes.html", context)
