"""The API's listing of double abstraction, which is also an export. Its docstrings are shown to the API's users."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from annotation.screening.double.comparing import differences, items_of
from annotation.screening.form.abstraction import form_of
from annotation.screening.models import Finding, SecondSeat
from webapp.api.fields import Fields, id_field
from webapp.api.listings import Filters
from webapp.notes import blinding
from webapp.notes.api.listings import PatientListing

_JsonObject = dict[str, Any]


class DoubleAbstractionFields(Fields):
    id = serializers.IntegerField()
    study = serializers.IntegerField(source="candidate.study_id")
    condition = serializers.CharField(source="candidate.study.condition")
    candidate = serializers.IntegerField(source="candidate_id")
    patient_id = serializers.CharField(source="candidate.patient.identifier")
    first_by = serializers.CharField(source="first.created_by")
    first_at = serializers.DateTimeField(source="first.created_at")
    first_outcome = serializers.CharField(source="first.outcome")
    first_rejection_reason = serializers.CharField(source="first.rejection_reason")
    first_onset = serializers.DateField(source="first.onset", allow_null=True)
    first_values = serializers.SerializerMethodField(help_text="By each field’s variable name")
    second_by = serializers.CharField(source="second.created_by")
    second_at = serializers.DateTimeField(source="second.created_at")
    second_outcome = serializers.CharField(source="second.outcome")
    second_rejection_reason = serializers.CharField(source="second.rejection_reason")
    second_onset = serializers.DateField(source="second.onset", allow_null=True)
    second_values = serializers.SerializerMethodField(help_text="By each field’s variable name")
    differences = serializers.SerializerMethodField(help_text="The names of what the two differ on")
    resolution = serializers.IntegerField(source="resolution_id", allow_null=True, help_text="The lead’s decision")
    resolved_by = serializers.CharField(source="resolution.created_by", allow_null=True)
    resolved_at = serializers.DateTimeField(source="resolution.created_at", allow_null=True)

    def get_first_values(self, seat: SecondSeat) -> _JsonObject:
        return self._named_values(seat, seat.first)

    def get_second_values(self, seat: SecondSeat) -> _JsonObject:
        return self._named_values(seat, seat.second)

    def get_differences(self, seat: SecondSeat) -> list[str]:
        assert seat.first and seat.second
        items = self.context["items"][seat.candidate.study_id]
        return [items[key].name for key in differences(items, seat.first, seat.second)]

    def _named_values(self, seat: SecondSeat, finding: Finding | None) -> _JsonObject:
        assert finding
        items = self.context["items"][seat.candidate.study_id]
        values = self.context["forms"][seat.candidate.study_id].with_missing_results(finding.values)
        return {spec.name: values[key] for key, spec in items.items() if key in values}


class DoubleAbstractionFilters(Filters):
    study = id_field(source="candidate.study", required=False)


class DoubleAbstractions(PatientListing):
    """Each patient whom two abstractors have recorded, with both originals and any resolution."""

    slug = "double-abstractions"
    title = "Double abstractions"
    serializer_class = DoubleAbstractionFields
    filters = DoubleAbstractionFilters
    patient_path = "candidate.patient_id"

    def rows(self) -> QuerySet[SecondSeat]:
        seats = SecondSeat.objects.filter(candidate__study__project=self.project, second__isnull=False)
        seats = blinding.without_hidden_patients(seats, self.user, patient_field="candidate__patient")
        findings = ("first__created_by", "second__created_by", "resolution__created_by")
        return seats.select_related("candidate__study", "candidate__patient", *findings)

    def before_showing(self, rows: Sequence[Any]) -> dict[str, Any]:
        """Look up each study's form once for all the rows."""
        studies = {seat.candidate.study for seat in rows}
        return {
            "items": {study.pk: items_of(study) for study in studies},
            "forms": {study.pk: form_of(study) for study in studies},
        }
