"""The five-point scale, and the gold sets that agreement on it makes."""

from collections.abc import Iterable

SCALE = {1: "Confirmed", 2: "Probable", 3: "Indeterminate", 4: "Probably not", 5: "Definitely not"}
POSITIVE, NEITHER, NEGATIVE = "positive", "neither", "negative"


def collapse(rating: int) -> str:
    return POSITIVE if rating < 3 else NEGATIVE if rating > 3 else NEITHER


def complete_label(ratings: Iterable[int]) -> str | None:
    """Every rating is positive, or every rating is negative."""
    sides = set(map(collapse, ratings))
    return sides.pop() if sides in ({POSITIVE}, {NEGATIVE}) else None


def partial_label(ratings: Iterable[int]) -> str | None:
    """Some rating takes a side, and none takes the other."""
    return complete_label(rating for rating in ratings if collapse(rating) != NEITHER)
