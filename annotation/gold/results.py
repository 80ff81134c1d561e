"""A round's ratings, note by note, and the sets and figures that they make.

A rating on the five-point scale is positive, negative or indeterminate. A fully rated note is in the complete set if
all of its ratings are on one side, and in the partial set if some are and the others are indeterminate. The adjudicated
set is the complete set and the notes that the adjudicator ruled positive or negative.

A note is fully rated once it has as many ratings as the round asks for. A rating counts unless its rater has revised or
undone it. Freezing a closed round stores its labels and figures as a gold set.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import QuerySet

from annotation.gold import seats
from annotation.gold.models import GoldSet, Rating, Round, Ruling, SampledNote, counted_ratings
from ml.evaluation import agreement
from ml.evaluation.scale import NEGATIVE, NEITHER, POSITIVE, complete_label, partial_label, side_of_rating

SET_TITLES = {"complete": "Complete agreement", "partial": "Partial agreement", "adjudicated": "Adjudicated"}


@dataclass(frozen=True)
class RatedNote:
    """A sampled note with the ratings and the ruling that count."""

    sampled: SampledNote
    ratings: list[Rating]
    fully_rated: bool
    ruling: Ruling | None
    is_withdrawn: bool

    @property
    def value_by_rater(self) -> dict[str, int]:
        """Return each rater's point on the scale, by the rater's name."""
        return {rating.rater.name: rating.value for rating in self.ratings}

    @property
    def values(self) -> list[int]:
        return [rating.value for rating in self.ratings]

    @property
    def complete(self) -> str | None:
        """Return the note's label in the complete set, or None if it is not in that set."""
        return complete_label(self.values) if self.fully_rated else None

    @property
    def partial(self) -> str | None:
        """Return the note's label in the partial set, or None if it is not in that set."""
        return partial_label(self.values) if self.fully_rated else None

    @property
    def adjudicated(self) -> str | None:
        """Return the note's label in the adjudicated set, or None if it is not in that set."""
        # A ruling of NEITHER is "Cannot be decided", which gives no label.
        if self.ruling and self.ruling.label != NEITHER:
            return self.ruling.label
        return self.complete

    @property
    def takes_ruling(self) -> bool:
        """Say whether the adjudicator may rule on the note, whether or not they have."""
        return self.fully_rated and self.complete is None

    @property
    def is_all_indeterminate(self) -> bool:
        return self.fully_rated and all(side_of_rating(rating.value) == NEITHER for rating in self.ratings)

    @property
    def is_disputed(self) -> bool:
        """Say whether the note is fully rated with a mix of positive, negative or indeterminate ratings."""
        return self.takes_ruling and not self.is_all_indeterminate

    @property
    def awaits_ruling(self) -> bool:
        return self.takes_ruling and self.ruling is None

    @property
    def change(self) -> str:
        """Say what has become of the note since it joined the round: "amended", "withdrawn" or nothing."""
        if self.sampled.note.is_current:
            return ""
        return "withdrawn" if self.is_withdrawn else "amended"


def set_titles_of(round: Round) -> dict[str, str]:
    """Return the title of each set that the round's pages show. With one rater, partial is the same as complete."""
    return {"complete": "By the rating alone", "adjudicated": "With the rulings"} if round.is_rated_once else SET_TITLES


def rated_notes(round: Round) -> list[RatedNote]:
    return _load_rated_notes(round, round.sample.all())


def rated_note(sampled: SampledNote) -> RatedNote:
    return _load_rated_notes(sampled.round, sampled.round.sample.filter(pk=sampled.pk))[0]


def frozen_notes(gold_set: GoldSet) -> list[RatedNote]:
    """Return the gold set's notes, with the rulings that stood when it was frozen."""
    rulings = {row.sampled_id: row.ruling for row in gold_set.notes.select_related("ruling")}
    return [replace(note, ruling=rulings[note.sampled.pk]) for note in rated_notes(gold_set.round)]


def current_gold_set(round: Round) -> GoldSet | None:
    """Return the round's last gold set, or None if a ruling has changed or a patient been erased since its freezing."""
    last = round.gold_sets.last()
    if last is None or last.patients_erased:
        return None
    frozen_rulings = set(last.notes.values_list("ruling"))
    present_rulings = set(round.sample.values_list("ruling"))
    return last if frozen_rulings == present_rulings else None


def digest_of_rulings(round: Round) -> str:
    """Return a hash of the round's notes and rulings, which are all that can change once it has closed."""
    rulings = list(round.sample.order_by("pk").values_list("pk", "ruling"))
    return hashlib.sha256(repr(rulings).encode()).hexdigest()


def compute_figures(round: Round, notes: Sequence[RatedNote]) -> dict[str, Any]:
    """Return `report_agreement` for the notes, with the counts that rulings add. A gold set stores this as JSON."""
    adjudicated_labels = [note.adjudicated for note in notes]
    return agreement.report_agreement([note.value_by_rater for note in notes], round.raters_per_note) | {
        "adjudicated": {side: adjudicated_labels.count(side) for side in (POSITIVE, NEGATIVE)},
        # The API's "disputed" takes in the notes that everyone rated indeterminate. The pages show those apart.
        "disputed": sum(note.takes_ruling for note in notes),
        "all_indeterminate": sum(note.is_all_indeterminate for note in notes),
        "awaiting_ruling": sum(note.awaits_ruling for note in notes),
    }


def _load_rated_notes(round: Round, sample: QuerySet[SampledNote]) -> list[RatedNote]:
    """Fetch the ratings and rulings of these sampled notes of the round, without the notes' text."""
    ratings_by_sampled_id = defaultdict(list)
    counted = counted_ratings().filter(sampled__in=sample)
    for rating in counted.select_related("rater", "instructions").defer("instructions__text").order_by("rater"):
        ratings_by_sampled_id[rating.sampled_id].append(rating)
    withdrawn_ids = set(seats.withdrawn_notes(round).values_list("pk", flat=True))
    return [
        RatedNote(
            sampled=sampled,
            ratings=ratings_by_sampled_id[sampled.pk],
            fully_rated=len(ratings_by_sampled_id[sampled.pk]) >= round.raters_per_note,
            ruling=sampled.ruling,
            is_withdrawn=sampled.pk in withdrawn_ids,
        )
        for sampled in sample.select_related("note__patient", "ruling").defer("note__text").order_by("pk")
    ]
