"""Stores a site of invented notes that was stopped in the middle of a working day. It runs only in the first release.

`store.py` gives the command. Its clock is set back, so that the jobs' leases have run out whenever the site is opened.
Sign-ins, claims and the waiting upload are made to last instead, as they would over a short upgrade.
"""

import json
import os
import shutil
import subprocess
import tarfile
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.test import Client

from annotation.gold.actions import rating, rounds
from annotation.screening.actions import audits, deciding, screening
from annotation.screening.actions.findings import Details
from annotation.screening.models import Candidate
from annotation.studies import actions as studies
from annotation.studies.definitions import HEART_FAILURE, Definition
from coding.actions import editing, finalising, training
from coding.models import Chart
from coding.quotes import typed
from coding.workspace import Workspace
from ml.corpus.notes import NoteRecord
from ml.corpus.reading import Options
from ml.evaluation.sampling import Design
from ml.terminology.codes import ICD10CM, Code
from ml.text.tokens import Span
from tests.promises.reading import PASSWORD, as_read
from tests.releases import install_part
from tests.support import run_jobs
from webapp.accounts import actions as accounts
from webapp.accounts import tokens
from webapp.jobs.models import Job
from webapp.jobs.runner import Run, run_job
from webapp.notes.actions import uploading
from webapp.notes.actions.importing import import_now
from webapp.review.claims import claim

CENTURY = timedelta(days=36_500)
SET_BACK = datetime.now() - datetime(2026, 6, 15, 9)
ILL = "Invented note. 😀\n\nDIAGNOSES:\n1. Chronic systolic heart failure.\n2. Atrial fibrillation.\n3. Hyperlipidemia."
WELL = "Invented note. Seen for hyperlipidemia."
ROLES = {"lead": "lead", "rater": "physician", "second": "physician", "nurse": "abstractor", "coder": "coder"}


def clock_moved(by):
    class Moved(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + by

    return patch("django.utils.timezone.datetime", Moved)


def note(patient, text):
    return NoteRecord(f"note-{patient}", patient, f"visit-{patient}", text, date(2026, 5, 1), 70, "F")


def make():
    call_command("migrate", verbosity=0)
    install_part("E78", "I48", "I50")
    accounts.create_administrator("lead", "", PASSWORD)
    project = accounts.create_project(None, "Invented notes")
    people = {name: accounts.add_person(None, project, name, "", [role]) for name, role in ROLES.items()}
    lead = people["lead"]
    ill, well = ([note(f"{name}-{n}", text) for n in range(1, 7)] for name, text in [("ILL", ILL), ("WELL", WELL)])
    import_now(lead, project, ill + well)
    study = studies.create(lead, project, HEART_FAILURE)
    training.start_from_terminology(lead, project)
    run_jobs()
    rate(lead, study, people["rater"], people["second"])
    abstract(lead, study, people["nurse"])
    code(people["coder"])
    stop_jobs_half_way(lead, study, people["second"])
    keys = {"sessions": {name: sign_in(person) for name, person in people.items()}}
    keys["token"] = tokens.create(lead, "A feed", CENTURY.days)
    return keys


def rate(lead, study, rater, second):
    """One note is rated, one is put off, and the third is open with a mark. The second rater has not begun."""
    round = rounds.start(lead, study, [rater, second], Design(0, 3, 0), 2, seed=1)
    run_jobs()
    rater = round.raters.get(user=rater)
    seat = rating.rate(rater, rating.next_seat(rater).pk, 1, "Stated plainly.")
    seat = rating.put_off(rater, seat.pk, "Ask about the echo.")
    start = ILL.index("systolic")
    rating.mark(rater, seat.pk, Span(start, start + len("systolic")))


def abstract(lead, study, nurse):
    """ILL-1 is a case, ILL-2 is not, ILL-3 is with a physician, and ILL-4 is open. An audit has two patients left."""
    values = {
        screening.add_field(lead, study, "Ejection fraction (%)", "number").key: "35.5",
        screening.add_field(lead, study, "NYHA class", "choice", ["II", "III", "2"]).key: "III",
        screening.add_field(lead, study, "Echo date", "date").key: "2026-04-30",
        screening.add_field(lead, study, "Cardiologist", "text").key: "Dr. Invented",
    }
    candidates = [Candidate.objects.get(patient__identifier=f"ILL-{n}") for n in range(1, 5)]
    for candidate, outcome in zip(candidates, ["case", "not_a_case", "asked"], strict=False):
        seen = list(candidate.patient.notes.values_list("pk", flat=True))
        reason = "Is it still active?" if outcome == "asked" else "An invented reason."
        deciding.decide(nurse, candidate, outcome, seen, Details(reason, date(2026, 1, 5), seen, values))
    deciding.recruit(nurse, candidates[0], "approached", "Left a message.")
    claim(nurse, study.project_id, candidates[3])
    run_jobs()
    *clear, read, held, _ = audits.start(lead, study, 50, 6).seats.order_by("pk")
    for seat in clear:
        audits.read(nurse, seat, "not_a_case", Details())
    seen = list(read.notes.values_list("pk", flat=True))
    audits.read(nurse, read, "case", Details("Found by the audit.", None, seen, values))
    claim(nurse, study.project_id, held)


def code(coder):
    """ILL-1 is finalized, ILL-2 is on hold, and ILL-3 is open with four steps to undo."""
    done, held, begun = (Chart.objects.get(encounter__identifier=f"visit-ILL-{n}") for n in range(1, 4))
    for chart in (done, held, begun):
        editing.accept(coder, chart, Code(ICD10CM, "I50.22"), "Y")
    if undecided := [Code(each.system, each.code) for each in Workspace(done).needing_decision]:
        editing.reject(coder, done, undecided)
    finalising.finalise(coder, done, done.newest_note, done.sheet_digest)
    finalising.hold(coder, held, "Is it acute?")
    editing.accept(coder, begun, Code(ICD10CM, "I48.91"), "N")
    editing.mark(coder, begun, Code(ICD10CM, "I48.91"), typed("Invented note", list(begun.notes)))
    editing.reject(coder, begun, [Code(ICD10CM, "E78.5")])


def stop_jobs_half_way(lead, study, rater):
    """An import, a screening and a suggesting are killed after some work. A draw is queued, and an upload waits."""
    project = study.project
    rows = "".join(f"note-LATE-{n},LATE-{n},Invented note. Has CHF.\n" for n in range(1, 7))
    late = SimpleUploadedFile("late.csv", f"note_id,patient_id,text\n{rows}".encode())
    with patch("webapp.notes.tasks.importing.BATCH", 4):
        kill_after_one_save(uploading.start_import(lead, uploading.upload(lead, project, [late], []), Options()))
    queued = Job.objects.filter(status="queued")
    run_job(queued.get(kind="list_encounters").pk)
    with patch("annotation.screening.tasks.screening.CHUNK", 2):
        run_job(queued.get(kind="screen").pk)
        kill_after_one_save(queued.get(kind="screen"), saves=0)
    kill_after_one_save(queued.get(kind="suggest"))
    other = studies.create(lead, project, Definition("Lipids", ["hyperlipidemia"], [], ""))
    rounds.start(lead, other, [rater], Design(0, 2, 0), 1, seed=1)
    with clock_moved(CENTURY):
        waiting = SimpleUploadedFile("waiting.csv", b"note_id,patient_id,text\nnote-NEW,NEW,Invented note. Well.\n")
        uploading.upload(lead, project, [waiting], [])


def kill_after_one_save(job, saves=1):
    save, left = Run.save, iter(range(saves))

    def save_or_die(*arguments):
        if next(left, None) is None:
            raise SystemExit
        save(*arguments)

    with patch.object(Run, "save", save_or_die), suppress(SystemExit):
        run_job(job.pk)
    job.refresh_from_db()
    assert job.status == "running", job.kind


def sign_in(person):
    client = Client()
    client.force_login(person)
    session = client.session
    session["began_at"] = session["active_at"] = (datetime.now() + CENTURY).timestamp()
    session.set_expiry(CENTURY)
    session.save()
    return session.session_key


def store(keys):
    """Pack the home, with the secret key that signs the sessions and any broker's messages, and PostgreSQL's dump."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "before.json").write_text(json.dumps(keys | {"read": as_read()}))
        if connection.vendor == "postgresql":
            dump = ["pg_dump", "--no-owner", "--rows-per-insert=100", "-f", f"{scratch}/database.sql"]
            subprocess.run([*dump, os.environ["DATABASE_URL"]], check=True)
        else:
            connection.cursor().execute("VACUUM INTO %s", [f"{scratch}/chartsift.sqlite3"])
        left_out = shutil.ignore_patterns("chartsift.sqlite3*", "*.lock")
        shutil.copytree(settings.HOME, scratch, ignore=left_out, dirs_exist_ok=True)
        with tarfile.open(Path(__file__).with_name(f"{connection.vendor}.tar.xz"), "w:xz") as archive:
            archive.add(scratch, ".")


if __name__ == "__main__":
    without_mesh = patch("ml.terminology.mesh.installed_headings", dict)
    with clock_moved(-SET_BACK), patch("webapp.review.claims.CLAIM_LASTS", CENTURY), without_mesh:
        store(make())
