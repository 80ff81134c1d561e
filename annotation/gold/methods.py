"""A gold set's methods paragraph, filled from what was really drawn, rated and ruled.

Each `_describe_` function yields the sentences on one subject. `figures` is always what `results.compute_figures`
returns.

A round is the sample of notes that physicians rated. It was drawn from three pools: coded notes have one of the study's
codes, spotted notes have one of its terms, and the rest have neither. A note is in the complete set if its ratings are
all positive or all negative, and in the partial set if indeterminate ones are ignored and that then holds. An
adjudicator's rulings on the other notes make, with the complete set, the adjudicated set.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from annotation.gold.models import Round, RoundKind, SampledNote
from annotation.gold.pools import count_drawn_twice, count_erased, count_notes, pools_of
from annotation.gold.results import RatedNote
from ml.evaluation.agreement import RESAMPLES
from ml.evaluation.scale import NEITHER

Figures = Mapping[str, Any]


def methods_paragraph(round: Round, notes: Sequence[RatedNote], figures: Figures) -> str:
    """Write how the round's gold set was made, in words that a paper's methods section can use."""
    sentences = [f"We made a gold set for the study “{round.study}”."]
    if round.kind == RoundKind.IMPORTED:
        sentences += _describe_import(round)
        sentences += _describe_erasures(round)
    else:
        sentences += _describe_draw(round)
        sentences += _describe_erasures(round)
        sentences += _describe_rating(round, notes, figures)
    sentences += _describe_sets(round, figures)
    sentences += _describe_rulings(round, notes, figures)
    if round.is_rated_once:
        sentences.append("As no note had two raters, agreement was not measured.")
    else:
        sentences += _describe_agreement(figures)
    return " ".join(sentences)


def _describe_draw(round: Round) -> Iterator[str]:
    if round.codes:
        yield f"Its codes were {get_text_list(round.codes, 'and')}, each ICD code including all those below it."
    if round.terms:
        yield f"Its terms were {get_text_list(round.terms, 'and')}, with their inflected forms."
    practice = f", after leaving out {round.notes_left_out:,} used for practice" if round.notes_left_out else ""
    # A note with both a code and a term is in two pools, so the pools add up to that many more than all the notes.
    in_both_pools = round.coded_pool + round.spotted_pool + round.rest_pool - round.all_notes
    yield (
        f"Of {count_notes(round.all_notes)}{practice}, {round.coded_pool:,} had one of the codes, "
        f"{round.spotted_pool:,} had one of the terms ({in_both_pools:,} had both) "
        f"and {round.rest_pool:,} had neither."
    )
    draws = []
    for pool, which_notes in zip(pools_of(round), ["with a code", "with a term", "with neither"], strict=True):
        if pool.drawn:
            how_many = f"all {pool.drawn:,}" if pool.drawn == pool.size else f"{pool.drawn:,}"
            draws.append(f"{how_many} {which_notes}")
    yield f"In independent random draws (seed {round.seed}) we took {get_text_list(draws, 'and')}."
    twice = count_drawn_twice(round)
    why_fewer = f", as {twice:,} came up in two draws" if twice else ""
    yield f"The sample held {count_notes(round.first_size)}{why_fewer}."


def _describe_erasures(round: Round) -> Iterator[str]:
    if erased := count_erased(round):
        yield f"Erasing patients later removed {count_notes(erased)}, which left {round.first_size - erased:,}."


def _describe_rating(round: Round, notes: Sequence[RatedNote], figures: Figures) -> Iterator[str]:
    needed = round.raters_per_note
    took_part = len(figures["scale_use"])  # "scale_use" has an entry for each rater who gave a rating.
    is_lone_rater = needed == 1 and took_part == 1
    if is_lone_rater:
        yield "One physician rated the notes."
    elif needed == 1:
        yield f"Each note went to one of {took_part} physicians."
    else:
        yield f"Each note needed {needed} physicians, and {took_part} took part."
    if leavers := round.raters.exclude(left_at=None).count():
        yield (
            f"During the round {leavers} rater{pluralize(leavers)} left, and any ratings that they had given were kept."
        )
    ratings = [rating for note in notes for rating in note.ratings]
    version_numbers = sorted({rating.instructions.number for rating in ratings if rating.instructions})
    listed_versions = get_text_list([str(number) for number in version_numbers], "and")
    highlighted = "highlighted" if round.highlight_terms else "not highlighted"
    who = "The rater" if is_lone_rater else "Raters"
    order = "a random order" if is_lone_rater else "their own random order"
    yield (
        f"{who} followed version{pluralize(version_numbers)} {listed_versions} of the written "
        f"instructions, and saw the notes in {order}, with the terms {highlighted}."
    )
    were_blind = "the rater was blind" if is_lone_rater else "they were blind to each other’s ratings,"
    yield f"During the round {were_blind} to why a note was drawn, to its codes and to any model’s score."
    earlier = SampledNote.objects.filter(round__study=round.study_id, round__number__lt=round.number)
    # Notes are compared by identifier, so that an amended version counts as the same note.
    rated_earlier = earlier.filter(seats__rating__isnull=False).values("note__identifier")
    if repeats := round.sample.filter(note__identifier__in=rated_earlier).count():
        yield f"Of the sample, {count_notes(repeats)} had been rated before, and raters may have seen those results."


def _describe_import(round: Round) -> Iterator[str]:
    rater_count = round.raters.count()
    yield (
        f"Ratings of {count_notes(round.first_size)} by {rater_count} rater{pluralize(rater_count)} were imported "
        f"from a table, and a note needed {round.raters_per_note}. How the notes were chosen, and whether the raters "
        "were blind, is not recorded here."
    )


def _describe_sets(round: Round, figures: Figures) -> Iterator[str]:
    yield (
        "On the five-point scale, confirmed and probable counted as positive, probably not and definitely not as "
        "negative, and indeterminate as neither."
    )
    if lacking := figures["notes"] - figures["fully_rated"]:
        yield f"We left {count_notes(lacking)} out of every set, for lack of a rating."
    if round.raters_per_note == 1:
        yield f"A single rating was enough to label a note, which gave {_set_size(figures['complete'])}."
    else:
        yield f"Complete agreement, with every rating on one side, held for {_set_size(figures['complete'])}."
        yield f"Partial agreement, which allows indeterminate ratings too, held for {_set_size(figures['partial'])}."
        if unsure := figures["all_indeterminate"]:
            yield (
                f"Every rater found {count_notes(unsure)} indeterminate, which counts as agreement in the figures "
                "below, but gives no label."
            )


def _describe_rulings(round: Round, notes: Sequence[RatedNote], figures: Figures) -> Iterator[str]:
    rulings = [note.ruling for note in notes if note.ruling]
    if not rulings:
        yield "No note was adjudicated."
        return
    adjudicator_ids = {ruling.created_by_id for ruling in rulings}
    rater_ids = {rating.rater.user_id for note in notes for rating in note.ratings}
    also_rated = len(adjudicator_ids & rater_ids)
    if len(adjudicator_ids) == 1:
        who = "A physician who had also rated" if also_rated else "A physician"
    else:
        who = f"In all {len(adjudicator_ids)} physicians, of whom {also_rated} had also rated,"
    undecided = sum(ruling.label == NEITHER for ruling in rulings)
    undecided_clause = f", finding that {undecided:,} could not be decided" if undecided else ""
    unlabeled = f"the {count_notes(figures['disputed'])}"
    ruled_on = f"{len(rulings):,} of {unlabeled}" if len(rulings) < figures["disputed"] else unlabeled
    why_unlabeled = "rated indeterminate" if round.is_rated_once else "outside the complete set"
    yield f"{who} saw the ratings, and ruled on {ruled_on} {why_unlabeled}{undecided_clause}."
    labeled = "the other labels" if round.is_rated_once else "the complete set"
    yield f"With {labeled}, the rulings gave an adjudicated set of {_set_size(figures['adjudicated'])}."


def _describe_agreement(figures: Figures) -> Iterator[str]:
    five_point = figures["five_point"]
    if five_point["agreement"]["value"] is None:
        yield f"Agreement could not be measured ({five_point['agreement']['reason']})."
        return
    yield _agreement_on_scale(five_point, "the five points", alpha_kind="ordinal")
    yield _agreement_on_scale(figures["collapsed"], "positive, negative and neither", alpha_kind="nominal")
    # Unlike the other measures, alpha can use a note that lacks some of its ratings.
    notes_in_alpha = five_point["alpha_nominal"]["notes"]
    if notes_in_alpha != five_point["agreement"]["notes"]:
        yield f"Alpha used all {count_notes(notes_in_alpha)} with at least two ratings."
    if any(five_point[name]["interval"] for name in ("fleiss_kappa", "gwet_ac1", "alpha_ordinal")):
        yield f"The 95% intervals are percentiles of {RESAMPLES:,} bootstrap resamples of the notes."


def _agreement_on_scale(measures: Figures, scale_name: str, alpha_kind: str) -> str:
    """Return the sentence that gives the `measures` of agreement on one scale.

    `alpha_kind` is "ordinal" or "nominal", and says which Krippendorff's alpha to quote.
    """
    unanimous = measures["unanimous"]
    kappa = _with_interval(measures["fleiss_kappa"])
    ac1 = _with_interval(measures["gwet_ac1"])
    alpha = _with_interval(measures[f"alpha_{alpha_kind}"])
    return (
        f"On {scale_name}, all raters agreed on {unanimous['count']:,} of {count_notes(unanimous['notes'])} "
        f"({unanimous['value']:.0%}), Fleiss’ kappa was {kappa}, Gwet’s AC1 {ac1} and Krippendorff’s {alpha_kind} "
        f"alpha {alpha}."
    )


def _with_interval(figure: Figures) -> str:
    """Return words such as "0.72 (0.61 to 0.83)"."""
    if figure["value"] is None:
        return "undefined (every rating was the same)"
    if not figure["interval"]:
        return f"{figure['value']:.2f}"
    low, high = figure["interval"]
    return f"{figure['value']:.2f} ({low:.2f} to {high:.2f})"


def _set_size(notes_by_label: Mapping[str, int]) -> str:
    """Return words such as "40 notes (12 positive)"."""
    return f"{count_notes(sum(notes_by_label.values()))} ({notes_by_label['positive']:,} positive)"
