"""The forms of case finding: the lead's settings, training and audits, and the abstractors' decisions and recruitment.

A field named `after` carries the id of the last decision, finding or step that the page showed, so that an old page
cannot save over a newer one.

A finding is what an abstractor records of a patient, either as a decision on a flagged one or in a recall audit. A step
is a move or a comment in a case's recruitment.
"""

from typing import Any, cast

from django import forms
from django.http import QueryDict

from annotation.gold.models import GoldSet
from annotation.screening import auditing
from annotation.screening.actions.deciding import PageVersion
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.form.abstraction import form_of
from annotation.screening.models import (
    AuditFinding,
    AuditOutcome,
    Decision,
    Finding,
    LabelSource,
    Outcome,
    SecondFinding,
    Stage,
    setup_of,
)
from annotation.studies.forms import StudyEditingForm
from annotation.studies.models import Study
from ml.errors import InputError
from webapp.forms import ChoosingForm, IdsField, table_field


class ClassifierTrainingForm(ChoosingForm):
    source = forms.ChoiceField(label="Learn from", choices=LabelSource.choices, widget=forms.RadioSelect)
    gold_set = forms.ModelChoiceField(
        GoldSet.objects.none(), label="Test on", required=False, empty_label="No gold set"
    )


class LabelsForm(forms.Form):
    file = table_field(
        "Labels file", "A table of note_id and label: 1 for a case, 0 for none.", required=True, max_bytes=50_000_000
    )


class TargetRecallForm(forms.Form):
    recall = forms.FloatField(required=False)


class ScreeningSetupForm(StudyEditingForm):
    audit_action = "screening.set_up"

    deadline_hours = forms.IntegerField(
        label="Deadline, in hours",
        min_value=1,
        max_value=365 * 24,
        help_text="From the moment that a patient is flagged to the decision.",
    )
    is_paused = forms.BooleanField(
        label="Pause this study", required=False, help_text="No note is screened, and the queue leaves My work."
    )

    def stored(self) -> dict[str, Any]:
        """Return the saved settings, which are compared with those that the page showed before a save goes ahead."""
        setup = setup_of(self.study)
        return {"deadline_hours": setup.deadline_hours, "is_paused": setup.is_paused}


class FindingForm(forms.Form):
    """What an abstractor records of a patient, with the study's abstraction form. A subclass adds the `outcome`.

    `last` is the finding that the page opened on, if there was one.
    """

    onset = forms.DateField(required=False, input_formats=["%Y-%m-%d"])
    # A browser counts a line break as one character, and sends two.
    reason = forms.CharField(max_length=4000, required=False)
    rejection_reason = forms.CharField(max_length=200, required=False)
    evidence = IdsField(required=False)
    after = forms.IntegerField(required=False)
    not_shown = IdsField(required=False)  # `FindingDetails` describes these two
    passes_over = forms.BooleanField(required=False)

    # Whether "not a case" needs a reason from the study's list, if it has one.
    asks_why_not = True

    def __init__(self, data: QueryDict, study: Study, patient_id: int, last: Finding | None) -> None:
        super().__init__(data)
        self._posted = data
        self.study = study
        self._patient_id = patient_id
        self._last = last

    @property
    def outcome_in_words(self) -> str:
        choices = cast(Any, self.fields["outcome"]).choices
        return str(dict(choices)[self.cleaned_data["outcome"]])

    def has_leftover_reason(self, earlier: Decision | AuditFinding | SecondFinding | None) -> bool:
        """Say whether the outcome has changed, while the reason is still the one that `earlier` put in the box.

        Such a reason was written for the other outcome, so `details` drops it. Asking a physician does not count as a
        change of outcome.
        """
        if earlier is None or self.cleaned_data["outcome"] in (earlier.outcome, Outcome.ASKED):
            return False
        return bool(earlier.reason) and earlier.reason == self._reason()

    def _reason(self) -> str:
        """Return the reason with plain line breaks, as it is stored, in place of a browser's."""
        return self.cleaned_data["reason"].replace("\r\n", "\n")

    def details(self, earlier: Decision | AuditFinding | SecondFinding | None) -> FindingDetails:
        """Return what was filled in. `earlier` is the finding whose reason the page began with."""
        sent = self.cleaned_data
        reason = "" if self.has_leftover_reason(earlier) else self._reason()
        is_case = sent["outcome"] == Outcome.CASE
        entries = form_of(self.study).read(self._posted, self._last, self._patient_id, is_case=is_case)
        return FindingDetails(
            reason,
            sent["onset"],
            sent["evidence"],
            entries,
            self._rejection_reason(),
            not_shown_ids=sent["not_shown"],
            passes_over=sent["passes_over"],
        )

    def _rejection_reason(self) -> str:
        """Return the listed reason for "not a case", or "" for another outcome. Refuse one that is not listed."""
        listed = self.study.rejection_reasons
        if not (self.asks_why_not and listed and self.cleaned_data["outcome"] == Outcome.NOT_A_CASE):
            return ""
        if self.cleaned_data["rejection_reason"] not in listed:
            raise InputError("Choose why this patient is not a case.")
        return self.cleaned_data["rejection_reason"]


class DecisionForm(FindingForm):
    """A decision on a flagged patient, with hidden fields that say what the page showed."""

    outcome = forms.ChoiceField(choices=Outcome.choices)
    seen = IdsField(required=False)  # the notes that were on the screen
    # The rest make up a PageVersion. The largest id is capped so that the database can compare it.
    newest_note = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    flagged = IdsField(required=False)  # the notes that the page showed as flagged
    had_answer = forms.BooleanField(required=False)  # whether a physician had answered the abstractor's question
    was_in_doubt = forms.BooleanField(required=False)  # whether a recall audit had cast doubt on the decision
    newest_referral = forms.IntegerField(required=False)

    def page_version(self) -> PageVersion | None:
        """Return what the page showed, or None if the form came without that."""
        sent = self.cleaned_data
        if sent["newest_note"] is None:
            return None
        newest_referral = sent["newest_referral"] or 0
        return PageVersion(
            sent["newest_note"], sent["flagged"], sent["had_answer"], sent["was_in_doubt"], newest_referral
        )


class AuditFindingForm(FindingForm):
    outcome = forms.ChoiceField(choices=AuditOutcome.choices)

    # Nearly every patient in an audit is no case, for the plain reason that they lack the condition.
    asks_why_not = False


class MoreNotesForm(forms.Form):
    """A request for more of a long record: the next due notes, unless it asks for others or for certain notes."""

    shown = IdsField(required=False)  # the notes that are on the screen
    of_others = forms.BooleanField(required=False)
    also = IdsField(required=False)


class RecruitForm(forms.Form):
    """One case's row of the recruitment page: a new stage, a comment, or both."""

    stage = forms.ChoiceField(choices=Stage.choices, required=False)
    comment = forms.CharField(max_length=500, required=False)
    after = forms.IntegerField(required=False)


class PatientSearchForm(forms.Form):
    patient = forms.CharField(label="Patient id", max_length=250, required=False)


class AuditForm(forms.Form):
    """The plan of a recall audit."""

    target = forms.IntegerField(
        label="Target (%)",
        min_value=50,
        max_value=99,
        help_text="You hope to show that at least this share of the cases were flagged.",
    )
    size = forms.IntegerField(
        label="Patients to read",
        min_value=1,
        max_value=auditing.MOST_PATIENTS,
        required=False,
        help_text="Leave this empty for enough to meet the target even if one is a case, where that can be done.",
    )
    looks = forms.TypedChoiceField(
        label="Tries to allow",
        choices=[(looks, looks) for looks in range(1, auditing.MOST_LOOKS + 1)],
        coerce=int,
        help_text="If an audit falls short, you can try again only if you planned to. More tries make each larger.",
    )
