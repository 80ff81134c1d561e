"""Patients, their identifiers and their encounters.

Every note has a patient and an encounter. Where its file names none, the reader makes up an id with a prefix, such as
"note:17" for the patient and the encounter of note 17.

When two patients prove to be one person, a merge retires one row in favor of the other, the survivor. A foreign key
with `db_index=False` is already the first column of an index or a constraint in its model's `Meta`.
"""

import datetime

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from ml.corpus import fields
from ml.corpus.dispositions import DISPOSITIONS
from ml.corpus.notes import FROM_NOTE_ID_PREFIX, MADE_UP_PREFIXES
from ml.corpus.rows import RecordOrigin
from webapp.accounts.models import Project
from webapp.notes.models.imports import Import

IDENTIFIER_LENGTH = 250


def shown_identifier(identifier: str) -> str:
    """Return a patient's or an encounter's identifier as a page shows it."""
    return identifier.removeprefix(FROM_NOTE_ID_PREFIX)


class Setting(models.TextChoices):
    """Whether an encounter was a stay in the hospital or a visit."""

    INPATIENT = fields.INPATIENT
    OUTPATIENT = fields.OUTPATIENT


class IdKind(models.TextChoices):
    """What a patient's own identifier is. It is not known for those whom the first release stored."""

    NUMBER = "number", "What a table, a folder or an HL7 message gave"
    RESOURCE = "resource", "A FHIR resource’s id"


class VersionedAtSource(models.Model):
    """A row that keeps the version which the sending system last gave, so that an older one changes nothing."""

    version = models.BigIntegerField(null=True)
    updated_at = models.FloatField(null=True)  # at the source, in seconds since 1970

    class Meta:
        abstract = True

    @property
    def origin(self) -> RecordOrigin:
        """Return the stored version and time, in the form that an arriving record's can be compared with."""
        return RecordOrigin(version=self.version, updated_at=self.updated_at)


class Patient(VersionedAtSource):
    """One person, or an identifier of theirs that a merge has retired."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    identifier = models.CharField(max_length=IDENTIFIER_LENGTH)
    id_kind = models.CharField(max_length=10, blank=True, choices=IdKind)
    # After several merges this is the last survivor, and never another patient who was retired.
    merged_into = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    # These are from FHIR, whose later notes may come without their patient.
    server = models.TextField(blank=True, db_default="")
    sex = models.CharField(max_length=1, blank=True, db_default="")
    born = models.DateField(null=True)
    has_died = models.BooleanField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "identifier"], name="one_patient_for_an_id")]

    def __str__(self) -> str:
        return shown_identifier(self.identifier)

    @property
    def is_named(self) -> bool:
        """Say whether a file gave the patient's id. If not, we made it up."""
        return not self.identifier.startswith(MADE_UP_PREFIXES)

    @property
    def person(self) -> "Patient":
        """Return the patient whom this one was merged into, or this one if no merge has retired them."""
        return self.merged_into or self


class RecordNumber(models.Model):
    """A FHIR patient's record number, by which a table or a person may name them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="record_numbers", db_index=False)
    source = models.ForeignKey(Import, models.CASCADE, related_name="+")
    system = models.CharField(max_length=IDENTIFIER_LENGTH, blank=True)  # who issued the number
    value = models.CharField(max_length=IDENTIFIER_LENGTH)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["patient", "system", "value"], name="a_record_number_once")]
        indexes = [models.Index(fields=["project", "value"], name="patients_by_record_number")]


class Encounter(VersionedAtSource):
    """One stay or visit of a patient. Notes and codes belong to it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="encounters")
    identifier = models.CharField(max_length=IDENTIFIER_LENGTH)
    setting = models.CharField(max_length=20, blank=True, choices=Setting, db_default="")  # from FHIR alone
    admitted = models.DateField(null=True)
    discharged = models.DateField(null=True)
    disposition = models.CharField(max_length=2, blank=True, default="", db_default="")  # UB-04's, such as "01"
    admitting_diagnosis = models.CharField(max_length=10, blank=True, default="", db_default="")  # such as "R07.9"
    billed = models.JSONField(default=list, db_default=[])  # the ids of its Conditions whose use is billing

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "identifier"], name="one_encounter_for_an_id")]

    def __str__(self) -> str:
        return shown_identifier(self.identifier)

    @property
    def is_named(self) -> bool:
        """Say whether a file gave the encounter's id. If not, we made it up."""
        return not self.identifier.startswith(FROM_NOTE_ID_PREFIX)

    @property
    def disposition_label(self) -> str:
        """Return the words for the disposition, or "" if it is not known."""
        return DISPOSITIONS.get(self.disposition, "")

    @property
    def date(self) -> datetime.date | None:
        """Return the day that decides which year's codes apply to the encounter, or None if it is not known.

        That is the day of discharge. An outpatient visit may go by its first day, but a stay that has not ended has
        none.
        """
        if self.discharged:
            return self.discharged
        return self.admitted if self.setting == Setting.OUTPATIENT else None


class DetailChange(models.Model):
    """What a row held before an import changed it in place. With nothing `before`, the import created the row."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="detail_changes")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")  # whom the row belonged to at the time
    model = models.CharField(max_length=20)  # "patient", "encounter", "note" or "diagnosis"
    row_id = models.BigIntegerField()
    before = models.JSONField(encoder=DjangoJSONEncoder)  # the earlier value of each changed field, by its name
