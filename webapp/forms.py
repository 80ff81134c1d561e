"""How every form is drawn, and how an action's refusal reaches it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from django.db.models import QuerySet
from django.forms import BaseForm, Field, Form, ModelChoiceField, MultipleHiddenInput, ValidationError
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest

from ml.errors import InputError

F = TypeVar("F", bound=BaseForm)


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class ChoosingForm(Form):
    """`among` gives the rows that each of its model fields offers."""

    def __init__(self, *args: Any, among: Mapping[str, QuerySet[Any]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, rows in among.items():
            cast(ModelChoiceField, self.fields[name]).queryset = rows


class IdsField(Field):
    widget = MultipleHiddenInput

    def to_python(self, value: Any) -> list[int]:
        if not all(part.isdecimal() and len(part) < 19 for part in value):
            raise ValidationError("These are not ids.")
        return [int(part) for part in value]


def cleaned(form: BaseForm) -> dict[str, Any]:
    """The data of a desk's form, which is never drawn again: a fault in it is a refusal."""
    for name, errors in form.errors.items():
        raise InputError(f"{form[name].label}: {errors[0]}")
    return form.cleaned_data


def submitted(form_class: type[F], request: HttpRequest, **options: Any) -> F:
    """The form, holding what was sent if this is a POST."""
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    return form_class(*sent, **options)


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Shows a refusal on the form, so that what was typed stays."""
    try:
        yield
    except InputError as error:
        form.add_error(None, str(error))
