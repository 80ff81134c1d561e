from django.db import models
from django.urls import reverse

from annotation.studies.models import Instructions, Study
from ml.evaluation.sampling import Design
from ml.evaluation.scale import SCALE
from webapp.accounts.models import User
from webapp.jobs.models import Job
from webapp.notes.models import Note
from webapp.review.models import Claimable

# A prime. Multiplying by a rater's key, modulo this, gives each rater an order of their own.
SHUFFLE_MODULUS = 2**31 - 1


class RoundQuerySet(models.QuerySet["Round"]):
    def open(self) -> "RoundQuerySet":
        return self.filter(drawn_at__isnull=False, closed_at=None)


class Round(models.Model):
    """One sample of notes, and its rating."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    raters_per_note = models.PositiveSmallIntegerField()
    highlight_terms = models.BooleanField(default=False)

    # The draw as it was asked for, with the study's terms and codes at that time.
    seed = models.PositiveIntegerField(default=0)
    by_code = models.PositiveIntegerField(default=0)
    by_term = models.PositiveIntegerField(default=0)
    from_rest = models.PositiveIntegerField(default=0)
    terms = models.JSONField()
    codes = models.JSONField()
    # The pools as the draw found them. A note can be in both the coded and the spotted pool.
    all_notes = models.PositiveIntegerField(default=0)
    coded_pool = models.PositiveIntegerField(default=0)
    spotted_pool = models.PositiveIntegerField(default=0)
    rest_pool = models.PositiveIntegerField(default=0)

    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    drawn_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    objects = RoundQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_round_for_a_number")]

    def __str__(self) -> str:
        return f"Round {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("gold:round", args=[self.study.project_id, self.pk])

    @property
    def design(self) -> Design:
        return Design(self.by_code, self.by_term, self.from_rest)

    @property
    def is_open(self) -> bool:
        return self.drawn_at is not None and self.closed_at is None

    @property
    def blind_reason(self) -> str:
        return f"round:{self.pk}"


class Rater(models.Model):
    round = models.ForeignKey(Round, models.CASCADE, related_name="raters")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    shuffle_key = models.BigIntegerField()

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["round", "user"], name="a_rater_once")]

    def __str__(self) -> str:
        return str(self.user)


class SampledNote(models.Model):
    round = models.ForeignKey(Round, models.CASCADE, related_name="sample")
    note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    coded = models.BooleanField(default=False)
    spotted = models.BooleanField(default=False)
    chance = models.FloatField()  # of being drawn
    shuffle_key = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "note"], name="a_note_once_in_a_round")]


class Rating(models.Model):
    """Never changed. A revision is a new row, and the seat points to the one that counts."""

    sampled = models.ForeignKey(SampledNote, models.CASCADE, related_name="+")
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="+")
    value = models.PositiveSmallIntegerField(choices=SCALE)
    comment = models.TextField(blank=True)
    instructions = models.ForeignKey(Instructions, models.CASCADE, related_name="+")
    replaces = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class Seat(Claimable):
    """One of the ratings that a note needs. Whoever rates in it holds it for good."""

    sampled = models.ForeignKey(SampledNote, models.CASCADE, related_name="seats")
    rating = models.OneToOneField(Rating, models.SET_NULL, null=True, related_name="seat")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sampled", "claimed_by"], name="one_seat_at_a_note")]
