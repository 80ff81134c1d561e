"""Rounds of rating, and the gold sets that are frozen from them.

A round draws a sample of notes. Each sampled note has a seat for every rating that it needs, which a rater claims and
fills. Once the round has closed, an adjudicator rules on the notes that the raters did not agree on. A gold set keeps
each note's label in three sets: complete agreement, partial agreement, and adjudicated.

In the complete set, a note's ratings are all positive or all negative. The partial set allows indeterminate ratings
beside those. The adjudicated set is the complete set and the notes that were ruled positive or negative.
"""

from functools import cached_property

from django.db import models
from django.urls import reverse

from annotation.studies.models import Instructions, Study
from ml.evaluation.sampling import SampleDesign
from ml.evaluation.scale import NEGATIVE, NEITHER, POSITIVE, SCALE
from webapp.accounts.models import Role, User
from webapp.jobs.models import Job
from webapp.notes.models import Note
from webapp.review.models import Claimable

# A prime. Multiplying by a rater's key, modulo this, gives each rater an order of their own.
SHUFFLE_MODULUS = 2**31 - 1
RULINGS = {POSITIVE: "Positive", NEGATIVE: "Negative", NEITHER: "Cannot be decided"}


class RoundKind(models.TextChoices):
    MAIN = "main", "Round"
    PRACTICE = "practice", "Practice round"
    IMPORTED = "imported", "Imported round"


class RoundQuerySet(models.QuerySet["Round"]):
    def open(self) -> "RoundQuerySet":
        return self.filter(drawn_at__isnull=False, closed_at=None)


class Round(models.Model):
    """One sample of notes, and its rating."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    kind = models.CharField(max_length=20, choices=RoundKind)
    raters_per_note = models.PositiveSmallIntegerField()
    highlight_terms = models.BooleanField(default=False)
    adjudicator = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # Who looked at its ratings while it was open, and so can no longer rate in it.
    seen_by = models.ManyToManyField(User, related_name="+")

    # The draw as it was asked for, with the study's terms and codes at that time.
    seed = models.PositiveIntegerField(default=0)
    by_code = models.PositiveIntegerField(default=0)  # how many notes to take of those with one of the codes
    by_term = models.PositiveIntegerField(default=0)  # how many of those with one of the terms
    from_rest = models.PositiveIntegerField(default=0)  # how many of those with neither
    terms = models.JSONField()
    codes = models.JSONField()
    # The sizes of the pools at the draw. A note can be in both the coded pool and the spotted one, which has the terms.
    all_notes = models.PositiveIntegerField(default=0)
    notes_left_out = models.PositiveIntegerField(default=0)  # to keep practice and main rounds apart
    coded_pool = models.PositiveIntegerField(default=0)
    spotted_pool = models.PositiveIntegerField(default=0)
    rest_pool = models.PositiveIntegerField(default=0)
    first_size = models.PositiveIntegerField(default=0)  # of the sample, before any patient was erased

    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # that draws the sample
    drawn_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    objects = RoundQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_round_for_a_number")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("gold:round", args=[self.study.project_id, self.pk])

    @property
    def design(self) -> SampleDesign:
        """Return how many notes the lead asked for from each pool."""
        return SampleDesign(self.by_code, self.by_term, self.from_rest)

    @property
    def is_open(self) -> bool:
        return self.drawn_at is not None and self.closed_at is None

    @cached_property
    def is_rated_once(self) -> bool:
        """Say whether each note has a single rater, so that there is no agreement or dispute to speak of."""
        # An imported note may have more ratings than it needs.
        return self.raters_per_note == 1 and self.seats.count() <= self.sample.count()

    @property
    def state(self) -> str:
        if self.closed_at:
            return "Closed"
        return "Open" if self.is_open else "Not drawn"

    @property
    def blind_reason(self) -> str:
        """Return the key under which this round blinds its raters, and by which closing it lifts the blinding.

        A blind rater is shown no codes, flags or others' ratings for the patients in the sample.
        """
        return f"round:{self.pk}"


class Rater(models.Model):
    """A physician's part in one round."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="raters")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # none in an imported round
    name = models.CharField(max_length=310)
    shuffle_key = models.BigIntegerField(default=1)  # gives them their own order of notes: see SHUFFLE_MODULUS
    may_rate = models.BooleanField(default=False)  # from the draw until they leave or the round closes
    left_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["round", "user"], name="a_rater_once"),
            models.UniqueConstraint(fields=["round", "name"], name="one_rater_of_a_name"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def account(self) -> User:
        """Return `user`, for code that never meets an imported rater, who has none."""
        assert self.user is not None, "An imported rater has no account."
        return self.user


class SampledNote(models.Model):
    """A note in a round's sample."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="sample")
    note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    # Whether it had one of the codes, whether it had a term, and its chance of being drawn. An import knows none.
    coded = models.BooleanField(null=True)
    spotted = models.BooleanField(null=True)
    chance = models.FloatField(null=True)
    shuffle_key = models.BigIntegerField(default=0)  # with a rater's key, gives its place in their order
    ruling = models.OneToOneField("Ruling", models.SET_NULL, null=True, related_name="+")
    worked_at = models.DateTimeField(null=True)  # when an adjudicator last ruled on it, or took a ruling back

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "note"], name="a_note_once_in_a_round")]


class Rating(models.Model):
    """One rater's rating of one note. It never changes: a revision is a new row, and the seat points to that."""

    sampled = models.ForeignKey(SampledNote, models.CASCADE, related_name="+")
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="+")
    value = models.PositiveSmallIntegerField(choices=SCALE)
    comment = models.TextField(blank=True)
    marks = models.JSONField(default=list)  # the start and end of each stretch of words that decided it
    instructions = models.ForeignKey(Instructions, models.CASCADE, null=True, related_name="+")  # none if imported
    replaces = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


def counted_ratings() -> models.QuerySet[Rating]:
    """Return the ratings that count, leaving out those that were revised or undone."""
    return Rating.objects.filter(seat__isnull=False)


class Seat(Claimable):
    """One of the ratings that a note needs.

    A rater's claim on it lapses after a while. Once they have saved any work in it, the claim no longer lapses.
    """

    role = Role.PHYSICIAN
    project_path = "round__study__project"

    round = models.ForeignKey(Round, models.CASCADE, related_name="seats")
    sampled = models.ForeignKey(SampledNote, models.CASCADE, related_name="seats")
    rating = models.OneToOneField(Rating, models.SET_NULL, null=True, related_name="seat")
    put_off_at = models.DateTimeField(null=True)  # when the rater sent it to the back of their queue
    # What the rater has so far, which outlasts putting the note off or undoing its rating.
    comment = models.TextField(blank=True)
    marks = models.JSONField(default=list)
    steps = models.JSONField(default=list)  # each a `SeatStep` that can still be undone, the latest first
    revision = models.PositiveIntegerField(default=0)  # rises with each step, and with each undoing
    worked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sampled", "claimed_by"], name="one_seat_at_a_note")]

    @classmethod
    def take_back(cls, rows: models.QuerySet["Seat"]) -> None:
        """Free the unrated seats, and empty them, as the next rater must not see what this one began."""
        rows.filter(rating=None).update(
            claimed_by=None,
            claimed_until=None,
            put_off_at=None,
            comment="",
            marks=[],
            steps=[],
            # A page that is still open at the old revision can then save nothing.
            revision=models.F("revision") + 1,
            worked_at=None,
        )


class Ruling(models.Model):
    """An adjudicator's label for a note. It is never reworded: the sampled note points to the one that counts."""

    sampled = models.ForeignKey(SampledNote, models.CASCADE, related_name="rulings")
    label = models.CharField(max_length=20, choices=RULINGS)
    reason = models.TextField()
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)


class GoldSet(models.Model):
    """A closed round's labels and figures, frozen under a number that an evaluation can name."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    round = models.ForeignKey(Round, models.CASCADE, related_name="gold_sets")
    methods = models.TextField()
    figures = models.JSONField()
    patients_erased = models.PositiveIntegerField(default=0)  # since it was frozen
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_gold_set_for_a_number")]

    def __str__(self) -> str:
        return f"Gold set {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("gold:gold_set", args=[self.study.project_id, self.pk])


class GoldNote(models.Model):
    """A note's label in each set: positive, negative, or empty where the set leaves it out."""

    gold_set = models.ForeignKey(GoldSet, models.CASCADE, related_name="notes")
    sampled = models.ForeignKey(SampledNote, models.CASCADE, related_name="+")
    complete = models.CharField(max_length=20, blank=True)
    partial = models.CharField(max_length=20, blank=True)
    adjudicated = models.CharField(max_length=20, blank=True)
    ruling = models.ForeignKey(Ruling, models.CASCADE, null=True, related_name="+")
