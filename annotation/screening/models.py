from django.db import models

from annotation.studies.models import Study
from webapp.accounts.models import User
from webapp.notes.models import Note, Patient
from webapp.registry.models import Activation, ModelVersion, activation_in_force
from webapp.review.models import Claimable


class Result(models.Model):
    """What the study's model last made of a note."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    terms_revision = models.PositiveIntegerField()
    score = models.FloatField()
    flagged = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "note"], name="one_result_for_a_note")]


class Outcome(models.TextChoices):
    CASE = "case"
    NOT_A_CASE = "not_a_case", "Not a case"


class Candidate(Claimable):
    """A patient who has had a note flagged."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    score = models.FloatField()  # of the patient's likeliest note
    is_waiting = models.BooleanField(default=True)
    decision = models.OneToOneField("Decision", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "patient"], name="a_candidate_once")]
        indexes = [models.Index(fields=["study", "-score"], condition=models.Q(is_waiting=True), name="nurses_queue")]


class Decision(models.Model):
    """Never changed. A new one supersedes it, and the candidate points to the one that counts."""

    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="decisions")
    outcome = models.CharField(max_length=20, choices=Outcome)
    reason = models.TextField(blank=True)
    notes = models.ManyToManyField(Note, related_name="+")  # the flagged notes that were on the screen
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")  # the model that flagged them
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


def model_use(study: Study) -> str:
    return f"study:{study.pk}"


def activation_of(study: Study) -> Activation | None:
    return activation_in_force(study.project_id, model_use(study))
