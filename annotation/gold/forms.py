from typing import Any

from django import forms
from django.db.models import QuerySet

from ml.evaluation.sampling import Design
from ml.evaluation.scale import SCALE
from webapp.accounts.models import User

MAX_FROM_A_POOL = 2000
MAX_COMMENT_LENGTH = 2000


def _pool_field(label: str, initial: int) -> forms.IntegerField:
    return forms.IntegerField(label=label, initial=initial, min_value=0, max_value=MAX_FROM_A_POOL)


class RoundForm(forms.Form):
    by_code = _pool_field("Notes with one of the study’s codes", Design().by_code)
    by_term = _pool_field("Notes with one of its terms", Design().by_term)
    from_rest = _pool_field("Notes with neither", Design().from_rest)
    raters_per_note = forms.IntegerField(label="Raters for each note", initial=3, min_value=1, max_value=20)
    raters = forms.ModelMultipleChoiceField(User.objects.none(), widget=forms.CheckboxSelectMultiple)
    highlight_terms = forms.BooleanField(label="Highlight the study’s terms for raters", required=False)
    seed = forms.IntegerField(
        label="Seed (optional)",
        required=False,
        min_value=0,
        max_value=2**31 - 1,
        help_text="The same seed on the same notes gives the same sample.",
    )

    def __init__(self, *args: Any, physicians: QuerySet[User], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["raters"] = physicians
        self.fields["raters"].queryset = physicians  # type: ignore[attr-defined]

    def options(self) -> dict[str, Any]:
        data = dict(self.cleaned_data)
        return {"design": Design(*(data.pop(name) for name in Design._fields)), **data}


class RatingForm(forms.Form):
    value = forms.TypedChoiceField(choices=SCALE, coerce=int, label="Rating")
    comment = forms.CharField(max_length=MAX_COMMENT_LENGTH, required=False)
