from django.db import models

from webapp.accounts.models import Project, User
from webapp.notes.models import Encounter, Note
from webapp.registry.models import ModelVersion
from webapp.review.models import Claimable

MODEL_USE = "coding"


class Chart(Claimable):
    """An encounter at the coders' desk."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    encounter = models.OneToOneField(Encounter, models.CASCADE, related_name="+")
    date = models.DateField(null=True)  # of its last note
    # Its suggestions came from this model, which read the encounter as far as this note.
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    newest_note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    finished_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    finished_at = models.DateTimeField(null=True)


class Suggestion(models.Model):
    chart = models.ForeignKey(Chart, models.CASCADE, related_name="suggestions")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    is_current = models.BooleanField(default=True)
    system = models.CharField(max_length=40)
    code = models.CharField(max_length=40)
    title = models.TextField(blank=True)
    probability = models.FloatField()
    suggested = models.BooleanField()  # over the model's threshold
    # CoRelation's own figures, which a suggestion from the terminology alone lacks.
    corelation_probability = models.FloatField(null=True)
    direct_probability = models.FloatField(null=True)  # before the relation step
    gate = models.FloatField(null=True)
    evidence = models.JSONField()  # note, start and end of each span, the strongest first
    related = models.JSONField()  # code, title, weight and same_family of each major code


class Outcome(models.TextChoices):
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class Decision(models.Model):
    """A coder's word on one code. It is never overwritten: the latest for a code counts."""

    chart = models.ForeignKey(Chart, models.CASCADE, related_name="decisions")
    system = models.CharField(max_length=40)
    code = models.CharField(max_length=40)
    outcome = models.CharField(max_length=20, choices=Outcome)
    suggestion = models.ForeignKey(Suggestion, models.CASCADE, related_name="+")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
