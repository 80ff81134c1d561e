"""The job that gives each encounter with new notes its chart.

A chart is an encounter at the coders' desk. A `Run` is one turn at the job, and its cursor holds the id of the last
note that was done.
"""

from coding import queries
from coding.actions import charts, suggesting
from webapp.bulk import batch_transaction
from webapp.jobs.runner import RowCursor, Run

NOTES_IN_A_TURN = 250


def list_charts(run: Run) -> None:
    """Put the next notes' encounters on the worklist. It needs no model, so coders can work without suggestions."""
    project = run.job.project
    unlisted = queries.unlisted_notes(project.pk).order_by("pk")
    next_notes = unlisted.filter(pk__gt=run.job.cursor_as(RowCursor).last)[:NOTES_IN_A_TURN]
    # An amended note may have left another encounter, whose chart must be updated too.
    rows = list(next_notes.values_list("pk", "encounter", "replaces__encounter"))
    note_ids = [note_id for note_id, _, _ in rows]
    with batch_transaction():
        charts.list_new_notes(project.pk, rows)
        # If the project has coders and no model, this puts the built-in one to use.
        suggesting.give_coders_the_code_book(project)
        # A short turn is the last. Its empty summary keeps the job off the Jobs page.
        if len(note_ids) < NOTES_IN_A_TURN:
            suggesting.start_suggesting(project)
            run.finish("")
        else:
            suggesting.keep_suggesting(project)
            run.save_rows_done(note_ids, rows_left=unlisted.filter(pk__gt=note_ids[-1]), unit="notes")
