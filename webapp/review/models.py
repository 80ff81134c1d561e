from django.db import models

from webapp.accounts.models import User


class Claimable(models.Model):
    """Work that one person does at a time. A claim with no end is held for good."""

    claimed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    claimed_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True
