"""The coders' tables.

A chart is an encounter at the coders' desk. Its sheet holds the codes that a coder has assigned and rejected, and its
steps are the history of that work. A model's suggestions are rows apart, so that no model can touch a coder's work.

A version is one of the project's models. The code book is the model that needs no training, and follows ICD-10-CM's
index and guidelines. A setting is inpatient or outpatient. A quote is some words of a note, kept as evidence for a
code. A `system` is a code set, such as "ICD10CM", and a release is one year's edition of it.
"""

from typing import Any

from django.db import models
from django.urls import reverse

from coding.quotes import Quote, quotes_from_json
from coding.reasons import StoredReason
from coding.seen import digest_of
from coding.sheet import Sheet
from ml.terminology.codes import Code
from webapp.accounts.models import Project, Role, User
from webapp.jobs.models import Job
from webapp.notes.models import Encounter, Note, NoteQuerySet, Setting
from webapp.registry.models import ModelVersion, activation_in_force
from webapp.review.models import Claimable, Question

MODEL_USE = "coding"  # the name under which the registry records which model suggests codes
_OLDEST_FIRST = ["project", "date", "id"]


class SuggestionSetup(models.Model):
    """How a project's codes are suggested. A project with no row has these defaults."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    is_paused = models.BooleanField(default=False)


def is_paused(project_id: int) -> bool:
    """Say whether the project's lead has paused suggestions."""
    return SuggestionSetup.objects.filter(project=project_id, is_paused=True).exists()


def version_in_use(project_id: int) -> ModelVersion | None:
    """Return the model that suggests the project's codes, if it has one."""
    activation = activation_in_force(project_id, MODEL_USE)
    return activation.version if activation else None


class ChartStatus(models.TextChoices):
    """How far a chart has come, as the worklist and the API show it."""

    NOT_STARTED = "not_started", "Not started"
    STARTED = "started"
    CHANGED = "changed", "Note changed"
    HELD = "held", "On hold"
    ANSWERED = "answered"
    IN_AUDIT = "in_audit", "Being audited"
    FINALISED = "finalised", "Finalized"


class Chart(Claimable):
    """An encounter at the coders' desk."""

    # A claim keeps other coders from editing a chart. These say who may hold one, and which field has the project.
    role = Role.CODER
    project_path = "project"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    encounter = models.OneToOneField(Encounter, models.CASCADE, related_name="+")
    # Each of these comes from the encounter, or else from the last note that gives it, as far as `newest_note`.
    noted_date = models.DateField(null=True)
    noted_setting = models.CharField(max_length=20, blank=True, choices=Setting)
    age = models.PositiveSmallIntegerField(null=True)
    sex = models.CharField(max_length=1, blank=True)
    service = models.CharField(max_length=200, blank=True)
    newest_note = models.BigIntegerField()  # the id of the last note that the chart has taken in
    notes_revision = models.PositiveIntegerField(default=0)  # rises whenever a note comes, goes or is amended
    # This is judged from the notes' words, where none of them gives a setting.
    judged_setting = models.CharField(max_length=20, blank=True, choices=Setting)
    # These two are what it is coded under and listed by. `choose_date_and_setting` sets them.
    date = models.DateField(null=True)
    setting = models.CharField(max_length=20, choices=Setting)

    is_pending = models.BooleanField(default=True)  # the model in use has yet to read it
    version = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")  # of its suggestions

    saved_sheet = models.JSONField(default=dict)  # a Sheet; empty until a coder begins
    touched_at = models.DateTimeField(null=True)  # when the coder who has it open last acted, for timing their steps
    has_changed = models.BooleanField(default=False)  # a note came, went or was amended after a coder's work
    question = models.ForeignKey(Question, models.SET_NULL, null=True, related_name="+")  # the last since finalising
    # This is the sign-off that now stands. Reopening, or a change of notes, clears it.
    finalisation = models.OneToOneField("Finalisation", models.SET_NULL, null=True, related_name="+")
    # This audit has yet to end. It waits while the chart is finalized, and is under way once it is open again.
    audit = models.OneToOneField("CodingAudit", models.SET_NULL, null=True, related_name="+")

    class Meta:
        # Each lets a list stop at its first page, however many charts there are.
        indexes = [
            models.Index(fields=_OLDEST_FIRST, name="charts_by_date"),
            models.Index(fields=_OLDEST_FIRST, condition=models.Q(finalisation=None), name="charts_to_code"),
            models.Index(fields=_OLDEST_FIRST, condition=models.Q(has_changed=True), name="charts_changed"),
            models.Index(fields=_OLDEST_FIRST, condition=models.Q(is_pending=True), name="charts_awaiting_suggestions"),
            models.Index(fields=["project", "service", "date", "id"], name="charts_by_service"),
            models.Index(fields=["project", "setting", "date", "id"], name="charts_by_setting"),
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.choose_date_and_setting()
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("coding:chart", args=[self.project_id, self.pk])

    def choose_date_and_setting(self) -> None:
        """Set the date and setting to code under. A coder's correction overrules the notes. Nothing is saved."""
        sheet = self.sheet
        self.date = sheet.date or self.noted_date
        # Only a chart from an earlier Chartsift, which did not judge settings, has none of the three. Such a chart
        # was taken for an inpatient's.
        self.setting = sheet.setting or self.noted_setting or self.judged_setting or Setting.INPATIENT

    @property
    def is_setting_judged(self) -> bool:
        """Say whether the setting is only judged from the notes' words, as no note or coder has stated one."""
        return bool(self.judged_setting) and not (self.noted_setting or self.sheet.setting)

    @property
    def notes(self) -> NoteQuerySet:
        """Return the encounter's current notes."""
        return Note.objects.filter(encounter=self.encounter_id, is_current=True)

    @property
    def sheet(self) -> Sheet:
        return Sheet.from_json(self.saved_sheet)

    @property
    def sheet_digest(self) -> str:
        """Return a hash that changes with every edit to the sheet."""
        return digest_of(self.saved_sheet)

    @property
    def is_on_hold(self) -> bool:
        """Say whether a coder's question still waits for a physician's answer."""
        return self.question is not None and self.question.answered_at is None

    @property
    def status(self) -> ChartStatus:
        """Return the first status that applies. A question to a physician outranks a change of notes."""
        if self.finalisation_id:
            return ChartStatus.FINALISED
        if self.question:
            return ChartStatus.HELD if self.is_on_hold else ChartStatus.ANSWERED
        if self.audit_id:
            return ChartStatus.IN_AUDIT
        if self.has_changed:
            return ChartStatus.CHANGED
        return ChartStatus.STARTED if self.saved_sheet else ChartStatus.NOT_STARTED


class Suggestion(models.Model):
    """A code that a model offered for a chart."""

    chart = models.ForeignKey(Chart, models.CASCADE, related_name="suggestions")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    is_current = models.BooleanField(default=True)  # false once a model has read the chart again
    system = models.CharField(max_length=40)
    code = models.CharField(max_length=40)
    title = models.TextField(blank=True)
    probability = models.FloatField()
    suggested = models.BooleanField()  # over the model's threshold; if not, it is shown as less likely
    place = models.PositiveSmallIntegerField(null=True)  # from 1, in the order that the model gave them
    principal = models.BooleanField(default=False)  # proposed as the principal diagnosis
    saved_reason = models.JSONField(null=True)  # a StoredReason, if the code book proposed the code
    # These three are the figures of CoRelation, the neural network, whose probability is blended into `probability`.
    # They are null for a suggestion that CoRelation had no part in.
    corelation_probability = models.FloatField(null=True)
    direct_probability = models.FloatField(null=True)  # before the step that weighs the code against others
    gate = models.FloatField(null=True)  # the share of its probability that came from that step
    evidence = models.JSONField()  # quotes, the strongest first
    # A category is a group of codes that CoRelation weighed this one against.
    related = models.JSONField()  # a StoredCategory for each

    @property
    def key(self) -> Code:
        """Return the code with its system."""
        return Code(self.system, self.code)

    @property
    def quotes(self) -> tuple[Quote, ...]:
        return quotes_from_json(self.evidence)

    @property
    def reason(self) -> StoredReason | None:
        return StoredReason.from_json(self.saved_reason) if self.saved_reason else None


# This is the action of the only step that a lead takes. Like "finalise", it leaves the chart finalized.
CANCEL_AUDIT = "cancel_audit"
ACTIONS_THAT_FINALIZE = ("finalise", CANCEL_AUDIT)


class Step(models.Model):
    """One thing that a coder did to a chart, or a lead's canceling of its audit. Together they are its history."""

    chart = models.ForeignKey(Chart, models.CASCADE, related_name="steps")
    action = models.CharField(max_length=20)  # such as "accept", "undo" or "finalise"
    said = models.TextField()  # such as "Accepted I50.22"
    reason = models.TextField(blank=True)  # the coder's, for an override or a reopening
    question = models.ForeignKey(Question, models.SET_NULL, null=True, related_name="+")
    seconds = models.FloatField()  # of work since the step before
    # What undoing it restores. It is dropped once the step is undone or the chart is finalised.
    sheet_before = models.JSONField(null=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class Finalisation(models.Model):
    """A chart's codes as a coder signed them off. It never changes: reopening leads to another."""

    chart = models.ForeignKey(Chart, models.CASCADE, related_name="finalisations")
    date = models.DateField(null=True)
    setting = models.CharField(max_length=20, choices=Setting)
    # These two are only an inpatient's.
    disposition = models.CharField(max_length=2, blank=True, db_default="")  # where the patient went, as on the UB-04
    admitting_diagnosis = models.CharField(max_length=40, blank=True, db_default="")
    note_ids = models.JSONField(default=list)  # of the versions that the coder saw, in ascending order
    version = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)


class CodeDecision(models.Model):
    """What came of one code at a finalisation: each that was assigned, and each that the model offered."""

    finalisation = models.ForeignKey(Finalisation, models.CASCADE, related_name="decisions")
    system = models.CharField(max_length=40)
    code = models.CharField(max_length=40)
    title = models.TextField(blank=True)
    suggestion = models.ForeignKey(Suggestion, models.SET_NULL, null=True, related_name="+")
    # The rest are of an assigned code. Diagnoses, procedures and other codes are each numbered from 1.
    position = models.PositiveSmallIntegerField(null=True)
    release = models.CharField(max_length=100, blank=True)
    poa = models.CharField(max_length=10, blank=True)  # the present-on-admission indicator
    modifiers = models.CharField(max_length=11, blank=True, db_default="")  # of a CPT code, with spaces between
    evidence = models.JSONField(default=list)
    overrides = models.TextField(blank=True)  # a line for each overridden check, with the coder's reason

    @property
    def quotes(self) -> tuple[Quote, ...]:
        return quotes_from_json(self.evidence)

    @property
    def version(self) -> ModelVersion | None:
        """Return the model that offered this code, or else the one that had read the chart."""
        return self.suggestion.version if self.suggestion else self.finalisation.version


class CodingAudit(models.Model):
    """Another coder's second look at one finalized chart. That coder is its auditor."""

    chart = models.ForeignKey(Chart, models.CASCADE, related_name="audits")
    first = models.OneToOneField(Finalisation, models.CASCADE, related_name="audit")  # what is audited
    is_random = models.BooleanField()  # false if the lead chose it, by its identifier or by one of its codes
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    # The rest is set when the auditor finalizes the chart, which ends the audit.
    reviewed = models.OneToOneField(Finalisation, models.CASCADE, null=True, related_name="ended_audit")
    changes = models.JSONField(default=list)  # for each: kind, description and reason
    codes_kept = models.PositiveSmallIntegerField(default=0)
    codes_changed = models.PositiveSmallIntegerField(default=0)  # removed, added or replaced
    is_principal_changed = models.BooleanField(default=False)
    first_drg = models.CharField(max_length=3, blank=True)
    reviewed_drg = models.CharField(max_length=3, blank=True)
    read_at = models.DateTimeField(null=True)  # when the first coder said that they had read it

    @property
    def is_drg_changed(self) -> bool:
        return self.first_drg != self.reviewed_drg


class HandOff(models.Model):
    """The claims that were given to billing at one time: those that had changed since the hand-off before."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class ClaimChange(models.TextChoices):
    """What billing is to do with a claim in a hand-off."""

    NEW = "new"
    REPLACEMENT = "replacement"  # of the encounter's earlier claim
    VOID = "void"  # as all its encounter's notes have been withdrawn


class HandedClaim(models.Model):
    """One encounter's row in a hand-off."""

    hand_off = models.ForeignKey(HandOff, models.CASCADE, related_name="claims")
    finalisation = models.ForeignKey(Finalisation, models.CASCADE, related_name="handed_claims")
    change = models.CharField(max_length=20, choices=ClaimChange)
    is_in_force = models.BooleanField()  # billing still goes by it, as it is not void and nothing has replaced it
    # This is a hash of what billing was told. The patient's details can change later, and no other row keeps them.
    digest = models.CharField(max_length=64, blank=True)
    # This is the last of the encounter's later sign-offs that said the same, and so was not handed off.
    repeated_by = models.ForeignKey(Finalisation, models.SET_NULL, null=True, related_name="+")


class Comparison(models.Model):
    """Two models on the same encounters, which neither has learned from."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    # The baseline is the model that was in use, and the candidate is the one that might replace it.
    candidate = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    baseline = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    figures = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)


class LearningSetup(models.Model):
    """Whether a project retrains by itself, and what the last review of its coding counted.

    A review is the job that counts the coded encounters and looks for the corrections that coders keep making.
    """

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    is_retraining_on = models.BooleanField(default=True)
    turned_on_at = models.DateTimeField(null=True)  # when a lead last turned it on
    checked_at = models.DateTimeField(null=True)  # when the server last checked for new codes
    # The rest is what the last review found.
    reviewed_at = models.DateTimeField(null=True)
    coded_encounters = models.PositiveIntegerField(default=0)
    teaching_patients = models.PositiveIntegerField(default=0)
    held_out_patients = models.PositiveIntegerField(default=0)


def learning_setup(project_id: int) -> LearningSetup:
    """Return the project's row, or an unsaved one with the defaults. Lock the project first if it is to be saved."""
    return LearningSetup.objects.filter(project=project_id).first() or LearningSetup(project_id=project_id)


class TrainingOutcome(models.TextChoices):
    """What came of a training."""

    UNDER_WAY = "under_way", "Under way"
    STOPPED = "stopped", "Failed or canceled"
    USED = "used", "Went into use"
    NOT_BETTER = "not_better", "Not clearly better"
    SET_ASIDE = "set_aside", "Set aside"  # as a lead did something meanwhile, such as pausing suggestions
    BY_HAND = "by_hand", "Trained by hand"


class TrainingRecord(models.Model):
    """One training of a coding model, and how that model fared against the one in use. It outlasts the model."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    coded_encounters = models.PositiveIntegerField()  # that the project had, those of held-out patients included
    saved_outcome = models.CharField(max_length=20, choices=TrainingOutcome, blank=True)  # empty until the job is done
    # An automatic retraining has a version only if it went into use.
    version = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    # These two are set once it has been compared. They are as in a `Comparison`.
    baseline = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    figures = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def outcome(self) -> TrainingOutcome:
        if self.saved_outcome:
            return TrainingOutcome(self.saved_outcome)
        return TrainingOutcome.UNDER_WAY if self.job.is_under_way else TrainingOutcome.STOPPED


class CorrectionStatus(models.TextChoices):
    """What a lead has made of a correction."""

    OFFERED = "offered"
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"


class Correction(models.Model):
    """A change that coders keep making to the suggestions for one wording, which is offered to the lead as a phrase.

    The wording is patient text, so no row holds it. Its places in the notes give it, and go when a note is erased.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)  # of the wording and `code`, so that a decided one is not offered again
    code = models.CharField(max_length=40, blank=True)  # that coders assign; empty if the wording names no condition
    rejected_code = models.CharField(max_length=40, blank=True)  # that the wording usually suggests, if any
    status = models.CharField(max_length=20, choices=CorrectionStatus, default=CorrectionStatus.OFFERED)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_correction_for_a_wording")]


class CorrectionPlace(models.Model):
    """Where one finalized encounter has the wording of a correction that is on offer."""

    is_derived = True  # It does not stop its note's import from being undone.

    correction = models.ForeignKey(Correction, models.CASCADE, related_name="places")
    finalisation = models.ForeignKey(Finalisation, models.CASCADE, related_name="+")
    note = models.ForeignKey(Note, models.CASCADE, related_name="+")
    start = models.PositiveIntegerField()
    end = models.PositiveIntegerField()
    is_corrected = models.BooleanField()  # false if the coder could have made the correction here, and did not
