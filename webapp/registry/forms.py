from typing import Any

from django import forms
from django.db.models import QuerySet

from webapp.accounts.models import Project


class CopyForm(forms.Form):
    target = forms.ModelChoiceField(Project.objects.none(), label="Copy to", empty_label=None)

    def __init__(self, *args: Any, targets: QuerySet[Project], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["target"].queryset = targets  # type: ignore[attr-defined]
