"""What workers and imports do to charts. None of it changes a coder's decisions.

A chart is an encounter at the coders' desk. Its details are the date, setting, age, sex and service that it copies
from its encounter and notes. Its setting is inpatient or outpatient, and is judged from the notes' words if none
states it. A chart is pending while the model in use has yet to read it.

A chart's sheet holds a coder's decisions, and `saved_sheet` is empty until a coder begins. A step is one thing that a
coder did, and keeps the sheet from before it for undoing. A finalisation is a coder's sign-off. Amending a note stores
a new version with a new id, and only that one is current. The code book is the model that needs no training, and
follows ICD-10-CM's index and guidelines. `record_action` writes to the audit log, here always with None for the user.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db import transaction

from coding import queries
from coding.models import ACTIONS_THAT_FINALIZE, Chart, Finalisation, Suggestion, version_in_use
from coding.quotes import Quote, Quoter
from coding.sheet import Sheet
from ml.coder.encounter import NoteToCode
from ml.coder.setting import judge_setting
from webapp import locks
from webapp.accounts.actions import lock_project
from webapp.audit.actions import record_action
from webapp.notes.models import AssignedCode, Encounter, Note
from webapp.registry.models import ModelVersion

# Each of a chart's details, with the note's field that it comes from.
_DETAILS = {"noted_date": "date", "noted_setting": "setting", "age": "age", "sex": "sex", "service": "service"}
# A note's id, its encounter's id, and the id of the encounter that the note's earlier version was in, if it has one.
NewNoteIds = tuple[int, int, int | None]


@transaction.atomic
def list_new_notes(project_id: int, new_notes: Collection[NewNoteIds]) -> None:
    """Make or update the charts of the encounters that these notes have joined or left."""
    newest_notes: dict[int, int] = defaultdict(int)
    for note_id, encounter_id, earlier_encounter_id in new_notes:
        newest_notes[encounter_id] = max(newest_notes[encounter_id], note_id)
        if earlier_encounter_id:
            newest_notes[earlier_encounter_id] = max(newest_notes[earlier_encounter_id], note_id)
    _refresh_charts(project_id, newest_notes, even_with_no_new_note=False)


@transaction.atomic
def when_notes_go(project_id: int, notes: Sequence[Note]) -> None:
    """Update the charts of notes that have just been withdrawn, replaced, deleted or brought back.

    The settings' WHEN_NOTES_GO and WHEN_NOTES_ARE_AMENDED name it.
    """
    # No note has joined, so each encounter gets 0, which is lower than any note's id.
    no_new_notes = {note.encounter_id: 0 for note in notes}
    _refresh_charts(project_id, no_new_notes, even_with_no_new_note=True)


def when_encounters_change(project_id: int, encounter_ids: Collection[int]) -> None:
    """Give these encounters' unfinished charts their new details. A finalized chart stays as it was coded.

    Call it in a transaction, as it locks the charts. The settings' WHEN_ENCOUNTERS_CHANGE names it.
    """
    charts = list(Chart.objects.select_for_update().filter(encounter__in=encounter_ids, finalisation=None))
    details = _read_details([chart.encounter_id for chart in charts])
    for chart in charts:
        has_new_details = _set_details(chart, details[chart.encounter_id])
        if has_new_details:
            # The new revision makes `store_suggestions` drop whatever a model is making from the old details.
            chart.notes_revision += 1
            chart.is_pending = True
            chart.save()
            record_action("chart.change", None, project_id, chart)


def _refresh_charts(project_id: int, known_notes: Mapping[int, int], *, even_with_no_new_note: bool) -> None:
    """Bring some encounters' charts up to date with their notes, and make the charts that are missing.

    `known_notes` has each encounter's id, with the id of the newest note that is known to have joined or left it.
    A chart that has taken in its newest note already is left alone, unless `even_with_no_new_note` is set.
    Call it in a transaction, as it locks the project and the charts.
    """
    lock_project(project_id)
    newest_notes = dict(known_notes)
    current_notes = Note.objects.filter(encounter__in=newest_notes, is_current=True)
    for note_id, encounter_id in current_notes.values_list("pk", "encounter"):
        newest_notes[encounter_id] = max(newest_notes[encounter_id], note_id)
    details = _read_details(newest_notes)
    # Each chart that is found takes its encounter out of this, which leaves the encounters that have none.
    without_charts = dict(newest_notes)
    for chart in Chart.objects.select_for_update().filter(encounter__in=newest_notes):
        newest_note = without_charts.pop(chart.encounter_id)
        if newest_note > chart.newest_note or even_with_no_new_note:
            _update_chart(chart, newest_note, details[chart.encounter_id])
    _create_charts(project_id, without_charts, details)


def _create_charts(project_id: int, newest_notes: Mapping[int, int], details: Mapping[int, Mapping[str, Any]]) -> None:
    """Make a chart for each encounter in `newest_notes` that has a current note and did not come with its codes.

    Both mappings go by the encounter's id. `newest_notes` has the id of its newest note, and `details` lacks an
    encounter that has no current note.
    """
    came_coded = set(AssignedCode.objects.filter(encounter__in=newest_notes).values_list("encounter", flat=True))
    charts = [
        Chart(project_id=project_id, encounter_id=encounter_id, newest_note=note_id, **details[encounter_id])
        for encounter_id, note_id in sorted(newest_notes.items())
        if encounter_id in details and encounter_id not in came_coded
    ]
    _judge_settings(charts)
    Chart.objects.bulk_create(charts)


def _update_chart(chart: Chart, newest_note: int, details: Mapping[str, Any]) -> None:
    """Save a chart whose notes have changed. It goes back to the desk, unless it was finalized on these very notes.

    `newest_note` is the id of the last note to join or leave its encounter.
    """
    _set_details(chart, details)
    chart.newest_note = max(newest_note, chart.newest_note)
    # The new revision makes `store_suggestions` drop whatever a model is making from the old notes.
    chart.notes_revision += 1
    if chart.saved_sheet:
        _move_evidence_to_amended_notes(chart)
    _drop_audit_of_other_notes(chart)
    if finalisation := _finalisation_that_still_holds(chart):
        chart.finalisation = finalisation
        chart.has_changed = False
    else:
        # `has_changed` tells the coder to check their work again, so a chart that no one has worked on needs none.
        if chart.saved_sheet or chart.finalisation_id:
            chart.has_changed = True
        chart.is_pending = True
        chart.finalisation = None
        record_action("chart.change", None, chart.project_id, chart)
    chart.save()


def _drop_audit_of_other_notes(chart: Chart) -> None:
    """Delete the chart's unfinished audit if its first coder had other notes, since it could not be fair to them."""
    audit = chart.audit
    if audit and audit.first.note_ids != sorted(chart.notes.values_list("pk", flat=True)):
        record_action("coding_audit.lapse", None, chart.project_id, audit)
        audit.delete()
        chart.audit = None


def _read_details(encounter_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """Return the details of each encounter that has a current note, by the chart's names for them.

    Each detail comes from the encounter itself, or else from the last of its notes that gives it.
    """
    details: dict[int, dict[str, Any]] = defaultdict(dict)
    current_notes = Note.objects.filter(encounter__in=encounter_ids, is_current=True).in_date_order()
    for note in current_notes.values("encounter", *_DETAILS.values()):
        encounter_details = details[note["encounter"]]
        for chart_field, note_field in _DETAILS.items():
            if note[note_field] not in (None, ""):
                encounter_details[chart_field] = note[note_field]
    for encounter in Encounter.objects.filter(pk__in=list(details)):
        if encounter.date:
            details[encounter.pk]["noted_date"] = encounter.date
        if encounter.setting:
            details[encounter.pk]["noted_setting"] = encounter.setting
    return details


def _set_details(chart: Chart, details: Mapping[str, Any]) -> bool:
    """Give the chart these details, clear its others, and return whether that changed any. Nothing is saved."""
    before = [getattr(chart, name) for name in _DETAILS]
    # An earlier Chartsift took a chart with no setting for an inpatient's. If a coder has begun one, it is not judged.
    was_begun_on_an_assumption = bool(chart.saved_sheet) and not (chart.noted_setting or chart.judged_setting)
    for name in _DETAILS:
        default = Chart._meta.get_field(name).get_default()  # type: ignore[union-attr]
        setattr(chart, name, details.get(name, default))
    if not was_begun_on_an_assumption:
        _judge_settings([chart])
    return before != [getattr(chart, name) for name in _DETAILS]


@transaction.atomic
def judge_assumed_settings(project_id: int, chart_ids: Collection[int]) -> None:
    """Judge the setting of these charts, which date from before settings were judged. Skip any that is begun."""
    lock_project(project_id)
    assumed = queries.with_assumed_setting(project_id).filter(pk__in=chart_ids)
    charts = list(assumed.select_for_update(of=["self"]))
    _judge_settings(charts)
    version = version_in_use(project_id)
    # Any other model that is as old as these charts takes no account of the setting.
    if version and version.is_code_book:
        for chart in charts:
            chart.is_pending = True
    Chart.objects.bulk_update(charts, ["judged_setting", "setting", "is_pending"])
    record_action("chart.judge", None, project_id, *charts)


def _judge_settings(charts: Sequence[Chart]) -> None:
    """Set each chart's date and setting. An unstated setting is judged from the notes' words. Nothing is saved."""
    encounter_ids = [chart.encounter_id for chart in charts if not chart.noted_setting]
    rows = Note.objects.filter(encounter__in=encounter_ids, is_current=True).in_date_order()
    notes_by_encounter = defaultdict(list)
    for encounter_id, text in rows.values_list("encounter", "text"):
        notes_by_encounter[encounter_id].append(NoteToCode(text))
    for chart in charts:
        chart.judged_setting = "" if chart.noted_setting else judge_setting(notes_by_encounter[chart.encounter_id])
        chart.choose_date_and_setting()


def _finalisation_that_still_holds(chart: Chart) -> Finalisation | None:
    """Return the chart's last finalisation, if it was made on just the current notes and no coder has gone on since.

    That is so when an import has been undone, and when a coder read a new note before the listing job came to it.
    """
    finalisation = chart.finalisations.last()
    if not finalisation or finalisation.note_ids != sorted(chart.notes.values_list("pk", flat=True)):
        return None
    last_step = chart.steps.last()
    return finalisation if last_step and last_step.action in ACTIONS_THAT_FINALIZE else None


def _move_evidence_to_amended_notes(chart: Chart) -> None:
    """Move the quotes that are the codes' evidence from each note's old versions to its current one.

    An amendment that leaves the words alone, as when a note is signed, then costs no evidence. The earlier sheets that
    the steps hold are saved here, and the caller saves the chart.
    """
    notes = Note.objects.filter(encounter=chart.encounter_id)
    # The versions of a note share its identifier. A `Quoter` finds a quote's words again in its own note.
    quoters = {note.identifier: Quoter(note) for note in notes.filter(is_current=True)}
    old_versions = notes.filter(is_current=False, identifier__in=quoters).values_list("pk", "identifier")
    quoter_for_old_note = {note_id: quoters[identifier] for note_id, identifier in old_versions}
    if not quoter_for_old_note:
        return

    def move_to_current_version(quote: Quote) -> Quote:
        quoter = quoter_for_old_note.get(quote.note)
        return quoter.carry_over(quote) if quoter else quote

    chart.saved_sheet = chart.sheet.with_quotes_moved(move_to_current_version).as_json()
    # Undoing a step must not take every other code's evidence back to the old version.
    for step in chart.steps.filter(sheet_before__isnull=False):
        # The first step's earlier sheet is `{}`. It must stay so, as that marks a chart that is not begun.
        if step.sheet_before:
            step.sheet_before = Sheet.from_json(step.sheet_before).with_quotes_moved(move_to_current_version).as_json()
            step.save(update_fields=["sheet_before"])


@transaction.atomic
def store_suggestions(version: ModelVersion, chart_as_read: Chart, suggestions: Sequence[Mapping[str, Any]]) -> None:
    """Make these the chart's current suggestions. Each is given as the fields of its row, in the model's order.

    `version` is the model that made them. The chart's earlier suggestions are kept, but are no longer current.

    `chart_as_read` is the chart as it was when the model began. If its notes have changed since, or it has been
    finalized, nothing is stored. If its setting, its date or the model in use has changed, it stays pending.
    """
    # This lock holds off any deletion of the project's notes until the transaction ends.
    locks.keep_notes(chart_as_read.project_id)
    with_same_notes = Chart.objects.filter(pk=chart_as_read.pk, notes_revision=chart_as_read.notes_revision)
    chart = with_same_notes.select_for_update().first()
    if chart is None or chart.finalisation_id:
        return
    if chart_as_read.is_pending and not chart.is_pending:
        return  # Another worker has stored its suggestions in the meantime.
    was_corrected = (chart.setting, chart.date) != (chart_as_read.setting, chart_as_read.date)
    chart.is_pending = was_corrected or _is_another_model_in_use(chart.project_id, version)
    chart.version = version
    chart.save(update_fields=["is_pending", "version"])
    chart.suggestions.update(is_current=False)
    Suggestion.objects.bulk_create(
        Suggestion(chart=chart, version=version, place=place, **fields) for place, fields in enumerate(suggestions, 1)
    )
    record_action("chart.suggest", None, chart.project_id, chart)


def _is_another_model_in_use(project_id: int, version: ModelVersion) -> bool:
    in_use = version_in_use(project_id)
    return in_use is not None and in_use != version


@transaction.atomic
def give_up_on_suggestions(chart_as_read: Chart) -> None:
    """Stop waiting for suggestions on a chart that the model cannot read, so that it holds up no other.

    If its notes have changed since the model tried, it stays pending.
    """
    # This lock holds off any deletion of the project's notes until the transaction ends.
    locks.keep_notes(chart_as_read.project_id)
    with_same_notes = Chart.objects.filter(pk=chart_as_read.pk, notes_revision=chart_as_read.notes_revision)
    # A failed chart is one that is not pending and has no `version`. If another worker has stored suggestions in the
    # meantime, the chart is no longer pending, and so keeps them.
    with_same_notes.filter(is_pending=True).update(is_pending=False, version=None)
