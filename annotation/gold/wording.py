"""A round in words: what its draw found, and the methods paragraph of its gold set."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from annotation.gold.models import Round, RoundKind
from annotation.gold.results import RatedNote
from ml.evaluation.agreement import RESAMPLES


class Pool(NamedTuple):
    key: str
    description: str
    size: int
    asked: int

    @property
    def drawn(self) -> int:
        return min(self.size, self.asked)


def pools(round: Round) -> list[Pool]:
    return [
        Pool("coded", "with one of the study’s codes", round.coded_pool, round.by_code),
        Pool("spotted", "with one of the study’s terms", round.spotted_pool, round.by_term),
        Pool("rest", "with neither a code nor a term", round.rest_pool, round.from_rest),
    ]


def draw_remarks(round: Round) -> Iterator[str]:
    """Why the sample is smaller than was asked for."""
    for pool in pools(round):
        if pool.asked and not pool.size:
            yield f"There was no note {pool.description}, so none of the {pool.asked:,} asked for could be drawn."
        elif pool.size < pool.asked:
            yield f"The pool {pool.description} held only {_notes(pool.size)}, and was taken whole."
    if twice := sum(pool.drawn for pool in pools(round)) - round.sample.count():
        yield f"{_notes(twice)} came up both by code and by term, and {pluralize(twice, 'is,are')} held once."
    if left_out := round.practice_notes_left_out:
        yield f"{_notes(left_out)} used for practice {pluralize(left_out, 'was,were')} left out of the pools."


def methods_paragraph(round: Round, notes: Sequence[RatedNote], figures: Mapping[str, Any]) -> str:
    source = _imported(round, figures) if round.kind == RoundKind.IMPORTED else _drawn(round, notes, figures)
    return " ".join([*source, *_sets(notes, figures), *_agreement(figures)])


def _drawn(round: Round, notes: Sequence[RatedNote], figures: Mapping[str, Any]) -> Iterator[str]:
    parts = [f"{pool.drawn:,} of the {pool.size:,} {pool.description}" for pool in pools(round) if pool.drawn]
    yield f"From {_notes(round.all_notes)} we drew at random (seed {round.seed}) {get_text_list(parts, 'and')}."
    yield from draw_remarks(round)
    yield f"The sample held {_notes(len(notes))}."
    for kind, items in [("codes", round.codes), ("terms", round.terms)]:
        if items:
            yield f"The {kind} were {get_text_list(items, 'and')}."
    raters = len(figures["scale_use"])
    yield (
        f"Each note was to be rated by {round.raters_per_note} physician{pluralize(round.raters_per_note)}, "
        f"and {raters} took part."
    )
    if replaced := round.raters.exclude(left_at=None).count():
        yield f"{replaced} rater{pluralize(replaced, ' was,s were')} replaced, and their ratings were kept."
    yield (
        "Raters saw the notes in their own random order, blind to each other’s ratings, to why a note was drawn, "
        f"to its codes and to any model’s score. The terms were {'' if round.highlight_terms else 'not '}highlighted."
    )
    versions = sorted({r.instructions.number for note in notes for r in note.ratings if r.instructions})
    listed = get_text_list(list(map(str, versions)), "and")
    yield f"They worked under version{pluralize(versions)} {listed} of the instructions."


def _imported(round: Round, figures: Mapping[str, Any]) -> Iterator[str]:
    raters = len(figures["scale_use"])
    yield (
        f"Ratings of {_notes(figures['notes'])} by {raters} rater{pluralize(raters)} were imported from a table, "
        f"and a note needed {round.raters_per_note}. How the notes were chosen, and whether the raters were blind, "
        "is not recorded here."
    )


def _sets(notes: Sequence[RatedNote], figures: Mapping[str, Any]) -> Iterator[str]:
    def size(name: str) -> str:
        return f"{_notes(sum(figures[name].values()))} ({figures[name]['positive']:,} positive)"

    yield (
        "On the five-point scale, confirmed and probable counted as positive, probably not and definitely not as "
        "negative, and indeterminate as neither."
    )
    if lacking := figures["notes"] - figures["fully_rated"]:
        yield f"{_notes(lacking)} lacked a rating, and entered no set."
    yield f"Complete agreement, with every rating on one side, held for {size('complete')}."
    yield f"Partial agreement, with a rating on one side and none on the other, held for {size('partial')}."
    if rulings := [note.ruling for note in notes if note.ruling]:
        rated_too = {r.rater.user_id for note in notes for r in note.ratings} & {r.created_by_id for r in rulings}
        yield (
            f"A physician{' who had also rated' if rated_too else ''} saw the ratings of {len(rulings):,} of "
            f"the {_notes(figures['disputed'])} without complete agreement and ruled on them, which gave an "
            f"adjudicated set of {size('adjudicated')}."
        )
    elif figures["disputed"]:
        yield "No note was adjudicated."


def _agreement(figures: Mapping[str, Any]) -> Iterator[str]:
    measures = [
        ("Fleiss’ kappa on the five points", figures["five_point"]["fleiss_kappa"]),
        ("Krippendorff’s ordinal alpha on the five points", figures["five_point"]["alpha_ordinal"]),
        ("Gwet’s AC1 on positive, negative and neither", figures["collapsed"]["gwet_ac1"]),
    ]
    for name, figure in measures:
        if figure["value"] is None:
            yield f"{name} could not be given ({figure['reason']})."
        else:
            interval = " (95% interval {:.2f} to {:.2f})".format(*figure["interval"]) if figure["interval"] else ""
            yield f"{name} was {figure['value']:.2f}{interval}."
    if any(figure["interval"] for _, figure in measures):
        yield f"The intervals are percentiles of {RESAMPLES:,} bootstrap resamples of the notes."


def _notes(count: int) -> str:
    return f"{count:,} note{pluralize(count)}"
