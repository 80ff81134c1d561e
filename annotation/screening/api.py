"""The API's routes and the exports for case finding: flags, candidates, recall audits and classifiers' errors.

The docstrings of views and serializers are shown to the API's users. `without_hidden_patients` leaves out those whom
the user is rating for a gold set.

A flag is screening's verdict that a note may show a study's condition. A candidate is a patient who has had a flag, or
whom an audit turned up, and their standing says where they are in the review. A recall audit reads a sample of the
unflagged patients, to show how many cases may have been missed.
"""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper, QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.screening import queries
from annotation.screening.actions import deciding, recruiting, screening, training
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.form.abstraction import Entries, form_of
from annotation.screening.form.named_values import with_named_values
from annotation.screening.models import (
    Audit,
    Candidate,
    Decision,
    Field,
    LabelSource,
    Mistake,
    Outcome,
    Result,
    Stage,
    Standing,
)
from annotation.studies import api as studies
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.api.fields import Fields, blame_refusals_on, id_field
from webapp.api.listings import Filters, Listing
from webapp.audit.actions import written_together
from webapp.jobs.api import JobFields
from webapp.notes import blinding
from webapp.notes.api.listings import PatientListing
from webapp.notes.api.notes import NoteFields
from webapp.notes.viewer import open_note
from webapp.registry.models import ModelVersion


class ClassifierTraining(Fields):
    learn_from = serializers.ChoiceField(LabelSource.choices, default=LabelSource.CODES)


class ChosenModel(Fields):
    model = id_field()
    recall = serializers.FloatField(default=None, allow_null=True, help_text="A `target` on the model’s `curve`")


class ChosenTerms(Fields):
    keep_learning = serializers.BooleanField(
        default=False, help_text="Whether a model that learns from the decisions may then take over"
    )


# The studies' routes, with the actions that screening adds. They are here since `studies` may not import `screening`.
class ScreenedStudies(studies.Studies):
    __doc__ = studies.Studies.__doc__

    @extend_schema(responses={202: JobFields})
    @action(["post"], detail=True, roles=[Role.LEAD], body=ClassifierTraining)
    def train(self, request: Request, project_id: int, id: int) -> Response:
        """Trains its classifiers."""
        job = training.start_training(self.user, self.get_row_or_404(id), source=self.sent["learn_from"])
        return Response(JobFields(job).data, status=202)

    @extend_schema(responses={202: JobFields})
    @action(["post"], detail=True, roles=[Role.LEAD], url_path="use-model", body=ChosenModel)
    def use_model(self, request: Request, project_id: int, id: int) -> Response:
        """Screens every note with this model."""
        version = get_object_or_404(ModelVersion, project=self.project, pk=self.sent["model"])
        job = screening.screen_with(self.user, self.get_row_or_404(id), version, self.sent["recall"])
        return Response(JobFields(job).data, status=202)

    @extend_schema(responses={202: JobFields})
    @action(["post"], detail=True, roles=[Role.LEAD], url_path="use-terms", body=ChosenTerms)
    def use_terms(self, request: Request, project_id: int, id: int) -> Response:
        """Screens every note by the study’s terms, with no model."""
        keeps_learning = self.sent["keep_learning"]
        job = screening.screen_with_terms(self.user, self.get_row_or_404(id), keeps_learning=keeps_learning)
        return Response(JobFields(job).data, status=202)


class FlagFields(Fields):
    id = serializers.IntegerField()
    study = serializers.IntegerField(source="study_id")
    condition = serializers.CharField(source="study.condition")
    note_id = serializers.CharField(source="note.identifier")
    patient_id = serializers.CharField(source="note.patient.identifier")
    flagged = serializers.BooleanField()
    score = serializers.FloatField(help_text="It ranks the notes of one model, and is no probability.")
    model = serializers.IntegerField(source="version_id", allow_null=True, help_text="Null for the terms alone")
    reasons = serializers.JSONField(required=False)
    causes = serializers.JSONField(allow_null=True, help_text="Why the study’s codes and criteria flag it, if they do")


class FlagFilters(Filters):
    study = id_field(required=False)
    flagged = serializers.BooleanField(required=False)
    note_id = serializers.CharField(source="note.identifier", required=False)


class Flags(PatientListing):
    """What screening made of each note, for each study."""

    slug = "flags"
    title = "Flags"
    serializer_class = FlagFields
    filters = FlagFilters
    text_fields = ["reasons"]
    patient_path = "note.patient_id"

    def rows(self) -> QuerySet[Result]:
        results = Result.objects.filter(study__project=self.project, note__is_current=True)
        return (
            blinding.without_hidden_patients(results, self.user, patient_field="note__patient")
            .select_related("study", "note__patient")
            .defer("note__text")
        )

    def before_showing(self, rows: Sequence[Any]) -> dict[str, Any]:
        """Audit the reading of the notes whose reasons are shown, since a reason quotes its note."""
        self.audit_text(row.note_id for row in rows if row.reasons)
        return {}


class CandidateFields(Fields):
    id = serializers.IntegerField()
    study = serializers.IntegerField(source="study_id")
    patient_id = serializers.CharField(source="patient.identifier")
    score = serializers.FloatField()
    is_waiting = serializers.BooleanField()
    waiting_since = serializers.DateTimeField(allow_null=True)
    decision = serializers.IntegerField(source="decision_id", allow_null=True)
    outcome = serializers.CharField(help_text="case, not_a_case, asked, or empty")
    reason = serializers.CharField(source="decision.reason", allow_null=True)
    onset = serializers.DateField(source="decision.onset", allow_null=True)
    decided_by = serializers.CharField(source="decision.created_by", allow_null=True)
    stage = serializers.SerializerMethodField(help_text="Of a case’s recruitment")
    standing = serializers.SerializerMethodField(help_text=", ".join(standing.key for standing in Standing))
    condition = serializers.CharField(source="study.condition")
    rejection_reason = serializers.CharField(source="decision.rejection_reason", allow_null=True)
    values = serializers.SerializerMethodField(help_text="Of the study’s form, by each field’s variable name")
    flags_not_shown = serializers.SerializerMethodField(
        help_text="How many flagged notes the decision was made without"
    )

    # `Candidates.before_showing` puts each study's form in the context, and each field's variable name by its key.
    def get_values(self, candidate: Candidate) -> dict[str, Any]:
        form = self.context["forms"][candidate.study_id]
        values = form.with_missing_results(candidate.decision.values) if candidate.decision else {}
        return {self.context["field_names"].get(key, key): value for key, value in values.items()}

    def get_flags_not_shown(self, candidate: Candidate) -> int | None:
        return len(candidate.decision.flags_not_shown) if candidate.decision else None

    # Every candidate has a stage stored, but it means something only for a case.
    def get_stage(self, candidate: Candidate) -> str | None:
        return candidate.stage if candidate.is_case else None

    def get_standing(self, candidate: Candidate) -> str:
        return Standing(candidate.standing).key


class CandidateFilters(Filters):
    study = id_field(required=False)
    is_waiting = serializers.BooleanField(source="waits", required=False)
    outcome = serializers.ChoiceField(Outcome.choices, source="decision.outcome", required=False)


class CandidateNote(NoteFields):
    flagged = serializers.BooleanField()


class NewDecision(Fields):
    outcome = serializers.ChoiceField(Outcome.choices)
    seen = serializers.ListField(child=id_field(), max_length=5000, help_text="The ids of the notes that you read")
    evidence = serializers.ListField(
        child=id_field(), max_length=5000, default=list, help_text="Those that show a case"
    )
    reason = serializers.CharField(max_length=2000, required=False, allow_blank=True, help_text="Or the question")
    onset = serializers.DateField(required=False, allow_null=True)
    after = id_field(default=None, allow_null=True, help_text="The decision that this one changes")
    rejection_reason = serializers.CharField(required=False, allow_blank=True, help_text="One of the study’s list")
    values = serializers.DictField(required=False, help_text="By each field’s variable name. Null clears one.")


class NewStage(Fields):
    stage = serializers.ChoiceField(Stage.choices)
    comment = serializers.CharField(max_length=500, default="", allow_blank=True)


class Candidates(PatientListing):
    """The patients who wait for an abstractor, or were decided."""

    slug = "candidates"
    title = "Candidates"
    serializer_class = CandidateFields
    filters = CandidateFilters
    patient_path = "patient_id"
    roles = [Role.ABSTRACTOR, *OVERSEERS]

    def rows(self) -> QuerySet[Candidate]:
        candidates = Candidate.objects.filter(queries.WAITING_OR_DECIDED, study__project=self.project)
        # The `is_waiting` filter of `CandidateFilters` reads this `waits` alias.
        candidates = candidates.alias(waits=ExpressionWrapper(queries.IS_WAITING, BooleanField()))
        return blinding.without_hidden_patients(candidates, self.user, patient_field="patient").select_related(
            "study", "patient", "decision__created_by"
        )

    def before_showing(self, rows: Sequence[Any]) -> dict[str, Any]:
        studies_shown = {row.study for row in rows}
        fields = Field.objects.filter(study__in=studies_shown)
        return {
            "forms": {study.pk: form_of(study) for study in studies_shown},
            "field_names": {field.key: field.definition["name"] for field in fields},
        }

    @extend_schema(responses=CandidateNote(many=True))
    @action(detail=True, pagination_class=None)
    def notes(self, request: Request, project_id: int, id: int) -> Response:
        """The patient’s notes, with their text."""
        candidate = self.get_row_or_404(id)
        notes = candidate.patient.notes.filter(is_current=True).with_people().in_date_order()
        flagged_ids = set(queries.current_flags(candidate.study).filter(note__in=notes).values_list("note", flat=True))
        with written_together():
            opened = [open_note(self.user, note).note for note in notes]  # This audits the reading.
        return Response([NoteFields(note).data | {"flagged": note.pk in flagged_ids} for note in opened])

    @action(["post"], detail=True, roles=[Role.ABSTRACTOR], body=NewDecision)
    @transaction.atomic
    def decide(self, request: Request, project_id: int, id: int) -> Response:
        """One that is sent twice is saved once. Deciding the same again keeps a reason or onset that is left out.

        A field of the study’s form that `values` leaves out keeps its value.
        """
        sent = self.sent
        candidate = self.get_row_or_404(id)
        earlier = _decision_being_repeated(candidate, sent["outcome"])
        details = FindingDetails(
            reason=sent.get("reason", earlier.reason if earlier else ""),
            onset=sent.get("onset", earlier.onset if earlier else None),
            evidence=sent["evidence"],
            entries=_entries_to_store(candidate, sent),
            rejection_reason=_rejection_reason(candidate, sent, earlier),
        )
        deciding.decide(
            self.user,
            candidate,
            sent["outcome"],
            note_ids_seen=sent["seen"],
            details=details,
            decision_id_seen=sent["after"],
        )
        return self.respond_with_row(id)

    @action(["post"], detail=True, roles=[Role.ABSTRACTOR, Role.LEAD], body=NewStage)
    @transaction.atomic
    def recruit(self, request: Request, project_id: int, id: int) -> Response:
        """Moves a confirmed case to another stage."""
        recruiting.recruit(self.user, self.get_row_or_404(id), self.sent["stage"], self.sent["comment"])
        return self.respond_with_row(id)


def _entries_to_store(candidate: Candidate, sent: dict[str, Any]) -> Entries:
    """Return the form's values for a new decision. A program that sends none is not held to the required fields."""
    last = Entries.of(candidate.decision)
    if "values" not in sent:
        return last
    with blame_refusals_on("values"):
        return with_named_values(
            form_of(candidate.study), last, sent["values"], is_case=sent["outcome"] == Outcome.CASE
        )


def _rejection_reason(candidate: Candidate, sent: dict[str, Any], earlier: Decision | None) -> str:
    if "rejection_reason" not in sent:
        return earlier.rejection_reason if earlier else ""
    allowed = candidate.study.rejection_reasons if sent["outcome"] == Outcome.NOT_A_CASE else []
    if sent["rejection_reason"] not in ["", *allowed]:
        raise serializers.ValidationError(
            {"rejection_reason": ["It is for not_a_case, and must be on the study’s list."]}
        )
    return sent["rejection_reason"]


def _decision_being_repeated(candidate: Candidate, outcome: str) -> Decision | None:
    """Return the decision in force if it has this same outcome. A question to a physician never repeats another."""
    if outcome == Outcome.ASKED:
        return None
    # A case's confirmation stays in force through any later question.
    in_force = candidate.confirmation if outcome == Outcome.CASE else candidate.decision
    return in_force if in_force and in_force.outcome == outcome else None


class AuditFields(serializers.ModelSerializer[Audit]):
    """The counts have the names that `python -m ml recall-bound` gives them."""

    condition = serializers.CharField(source="study.condition")
    target = serializers.SerializerMethodField()
    sampled = serializers.IntegerField(source="size")
    cases = serializers.IntegerField(source="counted_cases", help_text="Those confirmed, in doubt or unread")
    confirmed = serializers.IntegerField(source="cases")
    lower_bound = serializers.FloatField(source="bound")

    # The target is stored in percent, and is given here as a share, as `lower_bound` is.
    def get_target(self, audit: Audit) -> float:
        return audit.target / 100

    class Meta:
        model = Audit
        fields = [
            "id",
            "study",
            "number",
            "target",
            "look",
            "looks",
            "seed",
            "flagged",
            "found",
            "known_missed",
            "unflagged",
            "sampled",
            "cases",
            "confirmed",
            "in_doubt",
            "unread",
            "most_missed",
            "lower_bound",
            "created_at",
            "closed_at",
            "patients_erased",
            "ruled_out",
            "outside",
            "condition",
        ]


class Audits(Listing):
    """Each closed recall audit, with its counts and bound."""

    slug = "audits"
    title = "Recall audits"
    serializer_class = AuditFields

    def rows(self) -> QuerySet[Audit]:
        return Audit.objects.filter(study__project=self.project, closed_at__isnull=False).select_related("study")


class MistakeFields(Fields):
    id = serializers.IntegerField()
    training = serializers.IntegerField(source="training_id")
    table = serializers.CharField()
    classifier = serializers.CharField()
    note_id = serializers.CharField(source="note.identifier")
    is_case = serializers.BooleanField()


class MistakeFilters(Filters):
    training = id_field(required=False)


class ClassifierErrors(PatientListing):
    """The notes that each classifier missed or wrongly flagged when it was tested."""

    slug = "classifier-errors"
    title = "Classifier errors"
    serializer_class = MistakeFields
    filters = MistakeFilters
    patient_path = "note.patient_id"

    def rows(self) -> QuerySet[Mistake]:
        mistakes = (
            Mistake.objects.filter(training__study__project=self.project).select_related("note").defer("note__text")
        )
        return blinding.without_hidden_patients(mistakes, self.user, patient_field="note__patient")
