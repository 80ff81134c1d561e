"""How a study is screened, and what screening made of each note."""

from datetime import timedelta

from django.db import models

from annotation.studies.models import Study
from ml.screening.settings import DEFAULT_RECALL
from webapp.notes.models import Note
from webapp.registry.models import Activation, ModelVersion, activation_in_force
from webapp.statements import built_once


class Setup(models.Model):
    """How a study is screened and reviewed. A study with no row has these defaults."""

    study = models.OneToOneField(Study, models.CASCADE, related_name="+")
    recall = models.FloatField(default=DEFAULT_RECALL)  # the share of cases that the model in use is set to catch
    deadline_hours = models.PositiveSmallIntegerField(default=24)
    is_paused = models.BooleanField(default=False)
    learned_from = models.PositiveIntegerField(default=0)  # decided patients when a model last learned from them

    @property
    def deadline(self) -> timedelta:
        return timedelta(hours=self.deadline_hours)


class Result(models.Model):
    """What screening last made of a note."""

    is_derived = True  # So it goes when its note's import is undone.

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    # There is no version where the study's terms alone screened the note.
    version = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")
    revision = models.PositiveIntegerField()  # This is the study's revision at the time.
    # The study's model could not be loaded, so its terms stood in, and the note still counts as unscreened.
    is_stopgap = models.BooleanField(default=False, db_default=False)
    score = models.FloatField()  # It ranks the notes of one model, and is no probability.
    flagged = models.BooleanField()  # by its text, or by one of its `causes`
    flagged_by_text = models.BooleanField(default=False, db_default=False)  # by a term or the model
    # This says whether the text has one of the terms, in any context. It is None in results from before it was kept.
    has_term = models.BooleanField(null=True)
    # This lists why the study's codes and criteria flag it, as in "Its encounter is coded I50.22", if they do.
    causes = models.JSONField(null=True)
    sightings = models.JSONField(null=True)  # the values and mentions that the criteria ask about, if it has any
    reasons = models.JSONField(default=list)  # the features that the model weighed most, and where they are in the text
    # If the note has none of the study's terms, and nothing that its criteria ask about, this is a key that stands for
    # those terms and criteria. While they stay the same, a new model can score the note by its `KeptFeatures`.
    blank_for = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "note"], name="one_result_for_a_note")]
        indexes = [models.Index(fields=["study"], condition=models.Q(is_stopgap=True), name="stopgap_results")]


class KeptFeatures(models.Model):
    """The counts of a note's words and concepts, which spare a new model from reading it.

    They are as private as the text. A backup leaves them out, and a note that has none is read.
    """

    is_derived = True

    note = models.OneToOneField(Note, models.CASCADE, related_name="+")
    recipe_key = models.BigIntegerField()  # It stands for the rules and the lexicon that they were counted by.
    counts = models.BinaryField()  # as `ml.screening.keeping` packs them


class Recheck(models.Model):
    """A request to apply a study's codes and criteria to a patient again, as their record has changed."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    # This is no link, so that asking takes no lock on the patient. One who has been erased since is passed over.
    patient_id = models.BigIntegerField()


def setup_of(study: Study) -> Setup:
    """Return the study's setup, or an unsaved one with the defaults."""
    stored = _stored_setup(study.pk).instances()
    return stored[0] if stored else Setup(study=study)


@built_once
def _stored_setup(study_id: int) -> models.QuerySet[Setup]:
    return Setup.objects.filter(study=study_id)


def model_use(study: Study) -> str:
    """Return the name under which the registry records which model screens for this study."""
    return f"study:{study.pk}"


def activation_of(study: Study) -> Activation | None:
    """Return the latest choice of a model for this study, if anyone has made one."""
    return activation_in_force(study.project_id, model_use(study))
