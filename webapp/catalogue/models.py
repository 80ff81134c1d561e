from django.db import models


class Release(models.Model):
    """One edition of a code set. Releases are public, so they belong to the site and not to a project."""

    system = models.CharField(max_length=40)
    name = models.CharField(max_length=200, unique=True)
    valid_from = models.DateField(null=True)
    valid_until = models.DateField(null=True)


class Concept(models.Model):
    """A code, or a chapter or block above the codes, which has no category."""

    release = models.ForeignKey(Release, models.CASCADE, related_name="concepts")
    code = models.CharField(max_length=40)
    title = models.TextField()
    parent = models.CharField(max_length=40, blank=True)
    category = models.CharField(max_length=40, blank=True)
    synonyms = models.TextField(blank=True)  # one to a line

    class Meta:
        constraints = [models.UniqueConstraint(fields=["code", "release"], name="one_concept_for_a_code")]
