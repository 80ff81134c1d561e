"""The link by which a page that shows a note offers to send its patient for review."""

from typing import Any, Literal

from django import template
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.html import format_html

from annotation.studies.models import Study
from webapp.notes.models import Note
from webapp.statements import built_once

register = template.Library()


@register.simple_tag
def send_for_review_link(note: Note | Literal[""] | None, waiting_in: Study | None = None) -> str:
    """Return the link in a paragraph, or nothing if the note is out of date or its project has no study to send to.

    `waiting_in` is a study in whose queue the patient is known to be already.
    """
    if not note or not note.is_current:
        return ""
    study_ids = {study_id for (study_id,) in _study_ids(note.project_id).rows()}
    if not study_ids - {waiting_in.pk if waiting_in else None}:
        return ""
    words = "Send to another study" if waiting_in else "Send for review"
    address = reverse("send_for_review", args=[note.project_id, note.pk])
    return format_html('<p><a href="{}" hx-boost="false">{}</a></p>', address, words)


@built_once
def _study_ids(project_id: int) -> QuerySet[Study, Any]:
    return Study.objects.filter(project=project_id).values_list("pk")
