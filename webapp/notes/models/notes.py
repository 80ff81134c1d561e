"""Notes, and what is kept about each version.

A row that points to a note counts as someone's work, and stops the note's import from being undone. A model that sets
`is_derived` is exempt, since its rows are only worked out from the note.
"""

from django.db import models
from django.urls import reverse

from ml.corpus.notes import NoteRecord
from webapp.accounts.models import Project, User
from webapp.notes.models.imports import Import
from webapp.notes.models.people import IDENTIFIER_LENGTH, Encounter, Patient, Setting, VersionedAtSource


class NoteQuerySet(models.QuerySet["Note"]):
    def current(self, project_id: int) -> "NoteQuerySet":
        """Keep the project's notes that have been neither amended nor withdrawn."""
        return self.filter(project=project_id, is_current=True)

    def with_people(self) -> "NoteQuerySet":
        """Fetch each note's patient and encounter in the same query."""
        return self.select_related("patient", "encounter")

    def in_date_order(self) -> "NoteQuerySet":
        """Put the oldest note first, and those with no date last."""
        return self.order_by(models.F("date").asc(nulls_last=True), "pk")


class Note(models.Model):
    """One version of a note. Its text, patient and encounter never change, so offsets into its text stay true.

    Age, sex, service, death and setting are what the file said of the patient with this note. FHIR gives those, and
    the date, in other resources, and updates them in place.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="notes")
    # The index `notes_by_encounter` starts with this column, so it needs none of its own.
    encounter = models.ForeignKey(Encounter, models.CASCADE, related_name="notes", db_index=False)
    source = models.ForeignKey(Import, models.CASCADE, related_name="notes")
    identifier = models.CharField(max_length=IDENTIFIER_LENGTH)  # its file's note_id, which all its versions share
    replaces = models.OneToOneField("self", models.CASCADE, null=True, related_name="replaced_by")
    is_current = models.BooleanField(default=True)  # false once it is amended or withdrawn
    digest = models.CharField(max_length=64)  # a hash of its ids, details and text, by which a repeat is known
    date = models.DateField(null=True)
    age = models.PositiveSmallIntegerField(null=True)
    sex = models.CharField(max_length=1, blank=True, choices={"F": "Female", "M": "Male", "X": "Other"})
    service = models.CharField(max_length=200, blank=True)
    died = models.BooleanField(null=True)
    setting = models.CharField(max_length=20, blank=True, choices=Setting)
    # The text comes last, so that SQLite reads the other columns without stepping through it.
    text = models.TextField()

    objects = NoteQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "identifier"],
                condition=models.Q(is_current=True),
                name="one_current_version",
            )
        ]
        indexes = [
            models.Index(fields=["project", "identifier"], name="versions_of_a_note"),
            # This lists a project's notes in order, and tells whose each is, without reading them.
            models.Index(
                fields=["project", "id", "patient"], condition=models.Q(is_current=True), name="current_notes"
            ),
            # Each answers a search's filter without reading the notes, which are wide.
            models.Index(fields=["encounter", "project", "is_current", "patient"], name="notes_by_encounter"),
            models.Index(fields=["project", "date", "is_current"], name="notes_by_date"),
            models.Index(fields=["project", "service", "date", "is_current"], name="notes_by_service"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("notes:note", args=[self.project_id, self.pk])

    def as_record(self) -> NoteRecord:
        """Return the note as the plain value that the file readers make, and that `ml` works with."""
        return NoteRecord(
            note_id=self.identifier,
            patient_id=self.patient.identifier,
            encounter_id=self.encounter.identifier,
            text=self.text,
            date=self.date,
            age=self.age,
            sex=self.sex,
            service=self.service,
            died=self.died,
            setting=self.setting,
        )


class SourceVersion(VersionedAtSource):
    """The latest version number or time that the sending system has given with this text of a note."""

    is_derived = True

    note = models.OneToOneField(Note, models.CASCADE, related_name="+")


class UnreadNote(models.Model):
    """A note whose text says that a page or a part of its document was not read."""

    is_derived = True

    note = models.OneToOneField(Note, models.CASCADE, related_name="+")


class Fingerprint(models.Model):
    """A hash of the text of a note whose id we made up, by which a copy under another id is noticed."""

    is_derived = True

    note = models.OneToOneField(Note, models.CASCADE, related_name="+")
    value = models.BigIntegerField(db_index=True)


class LikelyDuplicate(models.Model):
    """A note that seems to repeat an `original` from an earlier import, under another id. Both are kept."""

    is_derived = True

    note = models.OneToOneField(Note, models.CASCADE, related_name="likely_duplicate")
    original = models.ForeignKey(Note, models.CASCADE, related_name="+")


class Withdrawal(models.Model):
    """A note that the sending system has taken back. The row keeps an older export from bringing it in again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    identifier = models.CharField(max_length=IDENTIFIER_LENGTH)
    note = models.ForeignKey(Note, models.SET_NULL, null=True, related_name="+")  # the version that was current
    source = models.ForeignKey(Import, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "identifier"], name="withdrawn_once")]


class IndexMark(models.Model):
    """How far indexing has come: the search index has the project's notes up to the id `last_note`."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    last_note = models.BigIntegerField(default=0)


class Blind(models.Model):
    """A bar on one user's seeing the codes, flags or suggestions of one note's patient.

    It keeps a physician who is rating the note from seeing hints of the answer.
    """

    is_derived = True

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    reason = models.CharField(max_length=60)  # names what set it, such as "round:12", for lifting it later

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reason", "user", "note"], name="blind_once")]
