import threading
import time

import pytest

from annotation.gold.actions import rating
from annotation.gold.models import Rating
from tests.support import at_once, write_rows
from webapp.jobs.runner import run_job
from webapp.notes.actions.importing import create_import
from webapp.notes.models import Note

IMPORTED = 8000


@pytest.mark.django_db(transaction=True)
def test_ratings_are_saved_in_the_middle_of_a_large_import(round, project, tmp_path):
    rows = [{"text": f"{n} " + "word " * 400} for n in range(IMPORTED)]
    source = create_import(None, project, [write_rows(tmp_path / "large.jsonl", rows)])
    rater, over = round.raters.first(), threading.Event()

    def run_import():
        try:
            run_job(source.job_id)
        finally:
            over.set()

    def rate():
        while not (over.is_set() or Note.objects.filter(source=source).exists()):
            time.sleep(0.01)
        rating.rate(rater, rating.next_seat(rater).pk, 1)
        return Note.objects.filter(source=source).count()

    _, stored_when_saved = at_once(lambda work: work(), [run_import, rate])
    assert 0 < stored_when_saved < IMPORTED == Note.objects.filter(source=source).count()
    assert Rating.objects.count() == 1
