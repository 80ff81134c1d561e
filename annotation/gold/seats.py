"""Which notes a rater holds, and which they could still take."""

from collections.abc import Iterable

from django.db.models import F, Q, QuerySet

from annotation.gold.models import SHUFFLE_MODULUS, Rater, Seat
from webapp.review.claims import open_to


def held(rater: Rater) -> QuerySet[Seat]:
    return Seat.objects.filter(round=rater.round_id, claimed_by=rater.account.pk)


def free(rater: Rater) -> QuerySet[Seat]:
    """Seats at the notes that the rater has not had, in the rater's own order.

    An empty seat comes before a lapsed one, whose rater may only be at lunch.
    """
    others = Seat.objects.filter(~Q(sampled__in=held(rater).values("sampled")), round=rater.round_id)
    order = F("sampled__shuffle_key") * rater.shuffle_key % SHUFFLE_MODULUS
    return open_to(rater.account, others).order_by(order, F("claimed_by").asc(nulls_first=True), "pk")


def free_notes(rater: Rater, had: Iterable[int]) -> int:
    """How many notes the rater could still take, beside those that they have had."""
    claimable = open_to(rater.account, Seat.objects.filter(round=rater.round_id))
    return len(set(claimable.values_list("sampled", flat=True)).difference(had))
