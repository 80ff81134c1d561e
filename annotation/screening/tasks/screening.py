"""The job that screens a project's notes for all of its studies, in chunks.

A study's revision is a number that rises whenever its terms, codes, criteria, rules or model change, and every note
then needs screening again. A stopgap is the study's terms, standing in for a model that cannot be loaded.

The modules that load scikit-learn are imported where they are used, as the worker of a site with no study needs none.
"""

from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotation.screening import queries
from annotation.screening.actions.criteria import start_rechecking_if_due
from annotation.screening.actions.flags import discard_unused_features, store_results
from annotation.screening.actions.training import learn_if_due
from annotation.screening.models import Result, Setup
from annotation.studies.models import Study
from ml.errors import InputError
from ml.screening.collector import collector_paused
from webapp.jobs.chunks import ChunkedWork, ChunkRun, NextChunks, is_superseded
from webapp.jobs.models import Chunk, Job
from webapp.jobs.runner import Run
from webapp.notes.models import NoteQuerySet

NOTES_IN_A_CHUNK = 1000


@dataclass
class ScreeningCursor:
    """How far each pass has come. A pass goes through the notes for one revision of one study, from the newest."""

    # For each pass that has begun, this holds an id. Every note that is still to be listed has a lower one.
    oldest_listed: dict[str, int] = field(default_factory=dict)
    finished_passes: list[str] = field(default_factory=list)


def list_chunks(job: Job, wanted: int) -> NextChunks:
    """List the next notes that any study needs. The newest go first, so that no arrival waits behind a backlog."""
    cursor = job.cursor_as(ScreeningCursor)
    most = wanted * NOTES_IN_A_CHUNK
    studies = [study for study in _unpaused_studies(job) if _pass_name(study) not in cursor.finished_passes]
    next_ids_by_pass = {_pass_name(study): _next_note_ids(study, cursor, most) for study in studies}
    note_ids = sorted(set().union(*next_ids_by_pass.values()), reverse=True)[:most]
    for pass_name, next_ids in next_ids_by_pass.items():
        if still_to_list := [note_id for note_id in next_ids if note_id < note_ids[-1]]:
            # This pass is ahead of another, and waits there so that they read the rest together.
            cursor.oldest_listed[pass_name] = still_to_list[0] + 1
        elif len(next_ids) == most:
            cursor.oldest_listed[pass_name] = next_ids[-1]
        else:
            cursor.finished_passes.append(pass_name)
    firsts = range(0, len(note_ids), NOTES_IN_A_CHUNK)
    return NextChunks([Chunk(item_ids=note_ids[first : first + NOTES_IN_A_CHUNK]) for first in firsts], cursor)


@collector_paused()
def screen_chunk(run: ChunkRun) -> None:
    """Screen the chunk's notes for each study that still needs them, and store the results."""
    from annotation.screening.tasks.reading import screen_shares
    from annotation.screening.tasks.shares import shares_of

    shares = shares_of(_unpaused_studies(run.job), run.chunk.item_ids)
    screen_shares(shares)
    # A note counts as done once its last study has a result.
    last_share_by_note = {note_id: share for share in shares for note_id in share.outcomes}
    for share in shares:
        study, _, version, is_stopgap = share.screener
        # Each study has a transaction of its own, so that its abstractors never wait for the others.
        with transaction.atomic():
            store_results(study, version, share.outcomes, is_stopgap=is_stopgap)
            run.count_done(sum(last is share for last in last_share_by_note.values()))


def count_notes_left(job: Job) -> int:
    """Count the notes of the study that has most left. Any other's are nearly always among them."""
    return max((queries.unscreened(study).count() for study in _unpaused_studies(job)), default=0)


def finish(run: Run) -> None:
    """End the job, as failed if some notes have only a stopgap's result, and start any learning that is due."""
    job = run.job
    # The import that this job follows may have brought codes or details for patients who were screened before.
    start_rechecking_if_due(job.project)
    # Every choice of a model, or of the terms alone, starts this job.
    discard_unused_features(job.project.pk)
    studies = _unpaused_studies(job)
    for study in studies:
        # The job does not fail if a later one is about to screen the same notes, perhaps with a sound model.
        if queries.current_results(study).filter(is_stopgap=True).exists() and not is_superseded(job):
            raise InputError(
                f"The model of {study} is missing or damaged, so new notes were flagged by its terms alone. "
                "Put another model to use, or ask the operator to restore this one."
            )
    # An empty summary keeps a job that did nothing off the Jobs page.
    run.finish(f"Screened {job.items_done:,} notes." if job.items_done else "")
    for study in studies:
        learn_if_due(study)


SCREENING = ChunkedWork(
    unit="notes", list_chunks=list_chunks, do_chunk=screen_chunk, count_items_left=count_notes_left, finish=finish
)


def _unpaused_studies(job: Job) -> list[Study]:
    is_paused = Exists(Setup.objects.filter(study=OuterRef("pk"), is_paused=True))
    return list(Study.objects.filter(~is_paused, project=job.project_id).order_by("pk"))


def _pass_name(study: Study) -> str:
    """Name the study's pass. A new model or new terms raise its revision, and so start again from the newest note."""
    return f"{study.pk}:{study.revision}"


def _next_note_ids(study: Study, cursor: ScreeningCursor, most: int) -> list[int]:
    """Return the ids of the next notes in the study's pass, newest first."""
    notes = _notes_to_screen(study)
    if oldest_listed := cursor.oldest_listed.get(_pass_name(study)):
        notes = notes.filter(pk__lt=oldest_listed)
    return list(notes.order_by("-pk").values_list("pk", flat=True)[:most])


def _notes_to_screen(study: Study) -> NoteQuerySet:
    """Return the study's unscreened notes. A stopgap skips those that it has done, or it might never reach the rest."""
    from annotation.screening.tasks.screeners import screener_of

    notes = queries.unscreened(study)
    if not screener_of(study).is_stopgap:
        return notes
    stopgap_result = Result.objects.filter(study=study, note=OuterRef("pk"), revision=study.revision, is_stopgap=True)
    return notes.filter(~Exists(stopgap_result))
