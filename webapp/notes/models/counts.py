"""The counts that are kept so that no page has to go through a large project."""

from django.db import models

from webapp.accounts.models import Project


class Tally(models.Model):
    """A project's size when notes last came or went. A page cannot wait for a million to be counted."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    notes = models.PositiveIntegerField(default=0)
    coded = models.PositiveIntegerField(default=0)  # the notes whose encounters have imported codes
    patients = models.PositiveIntegerField(default=0)


class KeptCounts(models.Model):
    """One subject's counts as they were at one time. They are for showing, and nothing that is stored may rest on them.

    `webapp/notes/counts/groups.py` says what a group and a subject are.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    group = models.CharField(max_length=20)
    subject_id = models.BigIntegerField()
    # This is JSON, with each kind of counts under its name. A JSONField would lose the order of their labels.
    counts = models.TextField()
    counted_at = models.DateTimeField()  # when the counting began
    last_entry = models.BigIntegerField()  # the id of the audit log's newest row at that time
    next_count_at = models.DateTimeField()  # No recount starts before this.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "subject_id"], name="a_subject_counted_once")]

    @property
    def version(self) -> str:
        """Return a text that changes with each counting."""
        return f"{self.pk}-{self.counted_at.timestamp()}"
