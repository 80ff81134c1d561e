from django import forms

from annotation.screening.models import Outcome
from ml.screening.settings import DEFAULT_RECALL
from webapp.forms import IdsField


class TrainingForm(forms.Form):
    recall = forms.FloatField(
        label="Share of cases to catch (%)",
        initial=round(DEFAULT_RECALL * 100),
        min_value=50,
        max_value=100,
        help_text="A higher share misses fewer cases, and gives abstractors more notes to read.",
    )


class DecisionForm(forms.Form):
    outcome = forms.ChoiceField(choices=Outcome.choices)
    reason = forms.CharField(max_length=2000, required=False)
    seen = IdsField()
