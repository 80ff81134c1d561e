"""The patients whom abstractors review for a study, the decisions on them, and the recruitment of the cases.

A case is a patient whom an abstractor has confirmed to have the study's condition. A candidate is waiting while they
need a decision, which includes the time that a physician has a question about them.
"""

from django.db import models
from django.urls import reverse

from annotation.screening.models.audits import AuditSeat
from annotation.screening.models.findings import Finding
from annotation.studies.models import Study
from webapp.accounts.models import Role, User
from webapp.notes.models import Note, Patient
from webapp.registry.models import ModelVersion
from webapp.review.models import Claimable, Question


class Outcome(models.TextChoices):
    """What an abstractor decided."""

    CASE = "case"
    NOT_A_CASE = "not_a_case", "Not a case"
    ASKED = "asked", "Asked a physician"


class Stage(models.TextChoices):
    """How far a case has come in recruitment."""

    ELIGIBLE = "eligible"
    APPROACHED = "approached"
    ENROLLED = "enrolled"
    DECLINED = "declined"
    INELIGIBLE = "ineligible", "Not eligible"


class Standing(models.IntegerChoices):
    """Where a patient stands in a study. `standing.standing_of` has the rule.

    The queue is in the order of these numbers, and those up to WAITING are the ones that need a decision.
    """

    ASKED = 10, "With a physician"
    CASE_ASKED = 20, "A case, with a physician"
    CASE_TO_RECHECK = 30, "A case whose notes have changed"
    QUESTION_LOST = 40, "Back with no answer"
    IN_DOUBT = 50, "In doubt after an audit"
    NOTES_CHANGED = 60, "Back, as the notes have changed"
    SENT = 65, "Sent for review"
    WAITING = 70, "Waiting"
    CASE = 110, "Case"
    NOT_A_CASE = 120, "Not a case"
    UNFLAGGED = 130, "No longer flagged"
    RULED_OUT = 140, "Ruled out by the criteria"

    @property
    def is_waiting(self) -> bool:
        return self <= Standing.WAITING

    @property
    def key(self) -> str:
        """Return its name in the API and the exports."""
        return self.name.lower()


# A case stays one while it is back for review.
CASE_STANDINGS = (Standing.CASE, Standing.CASE_ASKED, Standing.CASE_TO_RECHECK)
ASKED_STANDINGS = (Standing.ASKED, Standing.CASE_ASKED)


class Candidate(Claimable):
    """A patient who has had a note flagged, whom an audit turned up, or whom someone sent for review."""

    role = Role.ABSTRACTOR
    project_path = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    score = models.FloatField(default=0)  # of the patient's likeliest note
    standing = models.PositiveSmallIntegerField(choices=Standing, default=Standing.UNFLAGGED)
    waiting_since = models.DateTimeField(null=True)
    decision = models.OneToOneField("Decision", models.SET_NULL, null=True, related_name="+")  # the latest
    # The decision that made them a case. A question to a physician leaves it standing.
    confirmation = models.OneToOneField("Decision", models.SET_NULL, null=True, related_name="+")
    stage = models.CharField(max_length=20, choices=Stage, default=Stage.ELIGIBLE)  # counts only for a case
    # This is set if an audit found them to be a case, or raised a doubt.
    audit_seat = models.ForeignKey(AuditSeat, models.SET_NULL, null=True, related_name="+")
    # This is the first criterion that rules out a flagged patient. It is kept for a decided one too, who stays decided.
    ruled_out_by = models.TextField(default="", db_default="")
    verdicts = models.TextField(default="", db_default="")  # as `criteria/verdicts.py` writes them
    sent_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # while that waits for a decision
    was_found_by_referral = models.BooleanField(default=False, db_default=False)  # and not by screening

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "patient"], name="a_candidate_once")]
        indexes = [
            models.Index(fields=["study", "standing", "-score", "id"], name="nurses_queue"),
            models.Index(fields=["study", "waiting_since", "-score"], name="longest_waiting"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("screening:candidate", args=[self.study.project_id, self.study_id, self.pk])

    @property
    def outcome(self) -> str:
        """Return the outcome of the latest decision, or "" if there is none."""
        return self.decision.outcome if self.decision else ""

    @property
    def question(self) -> Question | None:
        """Return the question to a physician, if the latest decision was to ask one."""
        return self.decision.question if self.decision else None

    @property
    def has_answer(self) -> bool:
        return self.question is not None and self.question.answered_at is not None

    @property
    def is_waiting(self) -> bool:
        return Standing(self.standing).is_waiting

    @property
    def is_case(self) -> bool:
        return self.standing in CASE_STANDINGS

    @property
    def found_by(self) -> str:
        """Return what first brought the patient to review, in the exports' word for it."""
        if self.was_found_by_referral:
            return "referral"
        return "audit" if self.audit_seat_id else "screening"

    @property
    def status(self) -> str:
        """Return the standing in words, or a more exact phrase if a physician has answered or a new flag has come."""
        if self.is_waiting and self.has_answer:
            return "Answered by a physician"
        if self.standing == Standing.SENT:
            return f"Sent by {self.sent_by}"
        if self.standing == Standing.WAITING and self.decision_id:
            return "Back with a new flag"
        return self.get_standing_display()


class Decision(Finding):
    """An abstractor's decision on a candidate. The candidate points to the one that counts."""

    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="decisions")
    outcome = models.CharField(max_length=20, choices=Outcome)
    notes = models.ManyToManyField(Note, related_name="+")  # those that were on the screen
    # These three hold ids of notes, and not links, so that they outlast a note that is erased.
    rests_on = models.JSONField(default=list)  # a case's evidence and quoted notes, or else all on the screen
    flags_seen = models.JSONField(default=list)  # those that the screen showed as flagged
    # These are the flagged notes of a long record that the desk counted and did not show. A case has no need of them.
    flags_not_shown = models.JSONField(default=list, db_default=[])
    version = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="+")  # that flagged them
    question = models.OneToOneField(Question, models.SET_NULL, null=True, related_name="+")
    waited_since = models.DateTimeField(null=True)  # when the patient had joined the queue
    is_resolution = models.BooleanField(default=False, db_default=False)  # the lead's choice between two abstractors

    @property
    def was_flagged_by_a_model(self) -> bool:
        """Say whether a model was in use when the patient's likeliest note was flagged, and not the terms alone."""
        return self.version_id is not None

    @property
    def was_from_the_queue(self) -> bool:
        """Say whether the patient was waiting for this decision. A change of mind, or an audit's, was not."""
        return self.waited_since is not None


class RecruitmentStep(models.Model):
    """A move of a case to another stage, or a comment at the same one."""

    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="steps")
    stage = models.CharField(max_length=20, choices=Stage)
    comment = models.TextField(blank=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
