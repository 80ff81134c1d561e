from django import forms

from coding.models import Outcome


class TrainingForm(forms.Form):
    preset = forms.ChoiceField(
        label="Size of the model",
        choices=[
            ("small", "Small: learns from a few hundred encounters, on any server"),
            ("paper", "As published: needs tens of thousands of encounters, a GPU and many hours"),
        ],
        initial="small",
        widget=forms.RadioSelect,
    )
    minutes = forms.IntegerField(
        label="Stop after (minutes)",
        initial=30,
        min_value=1,
        max_value=7 * 24 * 60,
        help_text="A few hundred encounters need only a few minutes, and training then ends by itself.",
    )


class DecisionForm(forms.Form):
    outcome = forms.ChoiceField(choices=Outcome.choices)


class FinishForm(forms.Form):
    newest_note_seen = forms.IntegerField()
