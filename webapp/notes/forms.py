from django import forms

from ml.corpus.codes import MAX_CODE_LENGTH
from webapp.forms import table_field


class ImportForm(forms.Form):
    notes = table_field("Notes file", "CSV, TSV or JSON Lines, which may be gzipped. Only a text column is required.")
    codes = table_field("Codes file (optional)", "The codes already assigned. Models learn from these.")
    date_order = forms.ChoiceField(
        label="A date such as 03/04/2025 means",
        required=False,
        choices=[("", "Work it out from the file, or stop and ask"), ("mdy", "March 4"), ("dmy", "3 April")],
    )
    system = forms.CharField(
        label="Code set (optional)",
        max_length=MAX_CODE_LENGTH,
        required=False,
        help_text="Needed only if the codes are not ICD or MeSH, and the file has no system column. For example, CPT.",
    )

    def clean(self) -> None:
        if not self.files:
            raise forms.ValidationError("Choose a notes file, a codes file or both.")
