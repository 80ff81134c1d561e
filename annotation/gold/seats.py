"""Which notes a rater holds, and which they could still take."""

from django.db.models import F, QuerySet

from annotation.gold.models import SHUFFLE_MODULUS, Rater, Seat
from webapp.review.claims import open_to


def held(rater: Rater) -> QuerySet[Seat]:
    return Seat.objects.filter(round=rater.round_id, claimed_by=rater.account.pk)


def free(rater: Rater) -> QuerySet[Seat]:
    """Seats at the notes that the rater has not had, in the rater's own order.

    An empty seat comes before a lapsed one, whose rater may only be at lunch.
    """
    others = Seat.objects.filter(round=rater.round_id).exclude(sampled__in=held(rater).values("sampled"))
    order = F("sampled__shuffle_key") * rater.shuffle_key % SHUFFLE_MODULUS
    return open_to(rater.account, others).order_by(order, F("claimed_by").asc(nulls_first=True), "pk")


def free_notes(rater: Rater) -> int:
    return free(rater).order_by().values("sampled").distinct().count()
