"""Which notes a rater holds, and which they could still take."""

from django.db.models import F, QuerySet
from django.urls import reverse

from annotation.gold.models import SHUFFLE_MODULUS, Rater, Round, Seat
from webapp.accounts.models import Project, User
from webapp.review.claims import open_to
from webapp.review.work import Work


def held(rater: Rater) -> QuerySet[Seat]:
    return Seat.objects.filter(sampled__round=rater.round_id, claimed_by=rater.user)


def free(rater: Rater) -> QuerySet[Seat]:
    """Seats at the notes that the rater has not had, in the rater's own order."""
    others = Seat.objects.filter(sampled__round=rater.round_id).exclude(sampled__in=held(rater).values("sampled"))
    return open_to(rater.user, others).order_by(F("sampled__shuffle_key") * rater.shuffle_key % SHUFFLE_MODULUS, "pk")


def notes_left(rater: Rater) -> int:
    return held(rater).filter(rating=None).count() + free(rater).order_by().values("sampled").distinct().count()


def waiting(user: User, project: Project) -> list[Work]:
    rounds = Round.objects.open().filter(study__project=project)
    return [
        Work(
            desk="Rate notes",
            title=f"{rater.round.study}, {str(rater.round).lower()}",
            count_waiting=notes_left(rater),
            unit="note",
            verb="to rate",
            url=reverse("gold:next", args=[project.pk, rater.round_id]),
        )
        for rater in Rater.objects.filter(round__in=rounds, user=user).select_related("round__study")
    ]
