"""A round's ratings, note by note, and the sets that they make."""

from collections import defaultdict
from dataclasses import dataclass

from annotation.gold.models import Rating, Round, SampledNote
from ml.evaluation.scale import complete_label, partial_label
from webapp.accounts.models import User
from webapp.notes import blinding


@dataclass(frozen=True)
class RatedNote:
    sampled: SampledNote
    ratings: list[Rating]
    fully_rated: bool

    @property
    def values(self) -> list[int]:
        return [rating.value for rating in self.ratings]

    @property
    def complete(self) -> str | None:
        return complete_label(self.values) if self.fully_rated else None

    @property
    def partial(self) -> str | None:
        return partial_label(self.values) if self.fully_rated else None


def may_see(user: User, round: Round) -> bool:
    """Not while the user is blind to any of its patients, whether by this round or by another."""
    return blinding.sighted(round.sample.all(), user, "note__patient").count() == round.sample.count()


def rated_notes(round: Round) -> list[RatedNote]:
    ratings = defaultdict(list)
    counted = Rating.objects.filter(sampled__round=round, seat__isnull=False)
    for rating in counted.select_related("rater__user").order_by("rater"):
        ratings[rating.sampled_id].append(rating)
    sample = round.sample.select_related("note").defer("note__text").order_by("pk")
    return [RatedNote(s, ratings[s.pk], len(ratings[s.pk]) >= round.raters_per_note) for s in sample]
