from collections.abc import Mapping, Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from coding import queries
from coding.models import MODEL_USE, Chart, Decision, Outcome, Suggestion
from ml.errors import InputError
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import require
from webapp.audit.actions import record
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job
from webapp.notes.models import Note
from webapp.registry import actions as registry
from webapp.registry.models import Kind, ModelVersion
from webapp.review.claims import require_claim


def start_training(user: User, project: Project, minutes: float, preset: str = "small") -> Job:
    require(user, project.pk, Role.LEAD)
    if not queries.teaching_notes(project.pk).exists():
        raise InputError("No note has codes yet. Import a codes file, or have coders finish some encounters.")
    link = reverse("coding:overview", args=[project.pk])
    with jobs.new_workspace() as folder:
        fields = {"parameters": {"minutes": minutes, "preset": preset}, "workspace": folder.name, "outcome_url": link}
        return jobs.start(user, project, "train_coding", "Train CoRelation", **fields)


def start_from_terminology(user: User, project: Project) -> Job:
    require(user, project.pk, Role.LEAD)
    link = reverse("coding:overview", args=[project.pk])
    return jobs.start_once(user, project, "terminology_model", "Prepare the terminology", outcome_url=link)


@transaction.atomic
def suggest_with(user: User | None, project: Project, version: ModelVersion) -> Job:
    """Suggests codes for every uncoded encounter with this model, and for each new one as it arrives."""
    registry.activate(user, project, version, Kind.CODING, MODEL_USE)
    return jobs.start_once(user, project, "suggest", settings.JOBS_FOR_NEW_NOTES["suggest"])


@transaction.atomic
def store_suggestions(version: ModelVersion, notes: Sequence[Note], suggestions: Sequence[Mapping[str, Any]]) -> None:
    """`notes` are the encounter's current notes. Decisions stay, and a new note reopens a finished encounter."""
    newest = max(notes, key=lambda note: note.pk)
    fields = {
        "version": version,
        "newest_note": newest,
        "date": max((n.date for n in notes if n.date), default=None),
    }
    chart, _ = Chart.objects.select_for_update().get_or_create(
        project_id=newest.project_id, encounter_id=newest.encounter_id, defaults=fields
    )
    reopened = {"finished_at": None, "finished_by": None} if chart.newest_note_id < newest.pk else {}
    Chart.objects.filter(pk=chart.pk).update(**fields, **reopened)
    chart.suggestions.update(is_current=False)
    Suggestion.objects.bulk_create(Suggestion(chart=chart, version=version, **each) for each in suggestions)
    record("chart.suggest", None, chart.project_id, chart)


@transaction.atomic
def decide(user: User, suggestion: Suggestion, outcome: str) -> Decision:
    """The same decision sent twice is saved once."""
    chart = _hold(user, suggestion.chart)
    if chart.finished_at:
        raise InputError("This encounter is finished. Reopen it to change its codes.")
    code = {"system": suggestion.system, "code": suggestion.code}
    decision = chart.decisions.filter(**code).last()
    if decision is None or decision.outcome != outcome:
        decision = chart.decisions.create(outcome=Outcome(outcome), suggestion=suggestion, created_by=user, **code)
        record("code.decide", user, chart.project_id, decision)
    return decision


@transaction.atomic
def finish(user: User, chart: Chart, newest_note_seen: int) -> None:
    _hold(user, chart)
    if chart.newest_note_id > newest_note_seen:
        raise InputError("A new note has come for this encounter. Reload the page to read it.")
    if undecided := [line.suggestion.code for line in queries.lines(chart) if line.needs_decision]:
        raise InputError(f"Accept or reject each suggested code first. Still open: {', '.join(undecided)}.")
    if chart.finished_at is None:
        chart.finished_by, chart.finished_at = user, timezone.now()
        record("chart.finish", user, chart.project_id, chart)
    chart.claimed_by = chart.claimed_until = None
    chart.save()


@transaction.atomic
def reopen(user: User, chart: Chart) -> None:
    _hold(user, chart)
    chart.finished_by = chart.finished_at = None
    chart.save()
    record("chart.reopen", user, chart.project_id, chart)


def _hold(user: User, chart: Chart) -> Chart:
    require(user, chart.project_id, Role.CODER)
    require_claim(user, chart.project_id, chart)
    return chart
