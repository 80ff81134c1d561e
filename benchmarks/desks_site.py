"""One site that `desks.py` measures. Each line that it reads names a method, and it writes a line in reply.

It runs whichever checkout is on PYTHONPATH, and so uses what the first release has too, or says where that differs.
"""

import gc
import gzip
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlencode
from uuid import uuid4

import django
import lxml.html
from django.core.management import call_command
from django.db import connection
from django.test import Client

FIRST_DAY = date(2019, 1, 1)
NOTES_OF_A_PATIENT = 3
MOST_CODES_ACCEPTED = 8


class SiteWithDesks:
    def __init__(self, data: Path) -> None:
        with gzip.open(data / "mtsamples" / "notes.jsonl.gz", "rt") as lines:
            self._texts = [json.loads(line)["text"] for line in lines]
        self._client = Client(enforce_csrf_checks=True, headers={"host": "localhost"})
        self._page = ""
        self._decided_count = 0
        self._coder = None
        self._address_by_size = {}
        self._seconds_by_job = Counter()

    def prepare_physician(self, step_count: int) -> dict:
        """Draw a round of 90 notes for three raters, and open the desk as one of them."""
        from annotation.gold.actions import rounds
        from webapp.accounts import actions as accounts

        study = self._new_study(self._three_notes_each(), has_form=False)
        lead = accounts.add_person(None, study.project, "lead", "", ["lead"])
        raters = [accounts.add_person(None, study.project, f"physician{n}", "", ["physician"]) for n in range(3)]
        round = rounds.start(lead, study, raters, sample_design(0, 45, 45), 3, seed=1)
        run_jobs()
        self._client.force_login(raters[0])
        self._page = self._client.get(f"/projects/{study.project_id}/rounds/{round.pk}/rate/", follow=True).text
        return {}

    def step_of_physician(self) -> dict:
        return self._send_form(self._form_to("save"), [("value", "2")], said="Saved: Probable")

    def prepare_abstractor(self, step_count: int) -> dict:
        """Screen the notes for the ready-made study of heart failure, with no form, and open the desk."""
        study = self._new_study(self._three_notes_each(), has_form=False)
        self._page = self._client.get(f"/projects/{study.project_id}/studies/{study.pk}/review/", follow=True).text
        return {}

    def step_of_abstractor(self) -> dict:
        """Decide that the patient is a case, and that the next is not, by turns."""
        form = self._form_to("decide")
        self._decided_count += 1
        if self._decided_count % 2:
            values = [("outcome", "case"), ("evidence", form.xpath(".//input[@name='evidence']/@value")[0])]
        else:
            values = [("outcome", "not_a_case")]
        return self._send_form(form, values, said="Saved: ")

    def prepare_coder(self, step_count: int) -> dict:
        """Have codes suggested, with no training, for discharge summaries. The queue's list stays full to the end."""
        from coding.actions import training
        from webapp.accounts import actions as accounts
        from webapp.catalogue.actions import install_release

        install_release()
        project = accounts.create_project(None, uuid4().hex)
        self._coder = accounts.add_person(None, project, "coder", "", ["lead", "coder"])
        summaries = [text for text in self._texts if "DISCHARGE DIAG" in text]
        texts = islice(cycle(summaries), step_count + 20)
        rows = [
            {"note_id": n, "text": text, "date": "2026-05-01", "setting": "inpatient"} for n, text in enumerate(texts)
        ]
        if hasattr(training, "start_from_terminology"):  # The first release suggests nothing until it is asked to.
            training.start_from_terminology(self._coder, project)
        self._import(self._coder, project, rows, skipped_jobs=["index"])
        self._client.force_login(self._coder)
        self._page = self._client.get(f"/projects/{project.pk}/coding/encounters/", follow=True).text
        return {}

    def step_of_coder(self) -> dict:
        """Finalize the open encounter. Choosing its codes comes first, and is not counted."""
        from coding.models import Chart

        chart = Chart.objects.get(claimed_by=self._coder)
        choose_codes(self._coder, chart)
        self._page = self._client.get(chart.get_absolute_url()).text
        return self._send_form(self._form_to("finalise"), [], said="Finali")

    def prepare_records(self, sizes: list[int], has_form: bool) -> dict:
        """Add a patient of each size. Their note is the one of middling length that has a term and a value."""
        from annotation.screening.models import Candidate

        texts = sorted(
            (text for text in self._texts if "heart failure" in text and "ejection fraction" in text), key=len
        )
        study = self._new_study([(str(size), texts[len(texts) // 2]) for size in sizes for _ in range(size)], has_form)
        candidates = Candidate.objects.filter(study=study)
        self._address_by_size = {int(each.patient.identifier): each.get_absolute_url() for each in candidates}
        return {"worker_seconds_reading_ahead": round(self._seconds_by_job["extract"], 1)}

    def open_record(self, size: int) -> dict:
        from webapp.audit.models import Entry

        readings = Entry.objects.filter(action="note.read")
        read_before = readings.count()
        cost = self._cost_of(self._client.get, self._address_by_size[size])
        return cost | {"page_kb": len(self._page) / 1000, "readings_audited": readings.count() - read_before}

    def import_and_index(self, note_count: int) -> dict:
        """Store notes in a new project, as an upload's job does, and add them to the search index."""
        from webapp.accounts import actions as accounts

        project = accounts.create_project(None, uuid4().hex)
        texts = enumerate(islice(cycle(self._texts), note_count))
        rows = [
            {"note_id": n, "patient_id": n // NOTES_OF_A_PATIENT, "date": str(FIRST_DAY), "text": text}
            for n, text in texts
        ]
        self._import(None, project, rows, skipped_jobs=["screen", "count", "list_encounters"])
        seconds = {kind: self._seconds_by_job[kind] for kind in ("import", "index")}
        return seconds | {"both": sum(seconds.values())}

    def _new_study(self, notes: list[tuple[str, str]], has_form: bool):
        """Screen the notes, each a patient's id and a text, in a project of their own. Sign in as its abstractor."""
        from annotation.studies import actions as studies
        from annotation.studies.definitions import HEART_FAILURE
        from webapp.accounts import actions as accounts

        project = accounts.create_project(None, uuid4().hex)
        lead = accounts.add_person(None, project, "lead", "", ["lead"])
        rows = [
            {"note_id": n, "patient_id": patient, "date": str(FIRST_DAY + timedelta(n)), "age": 70, "text": text}
            for n, (patient, text) in enumerate(notes)
        ]
        if has_form:
            from annotation.screening.definition_files.actions import create_whole_study
            from annotation.screening.definition_files.templates import load_template

            study = create_whole_study(lead, project, load_template("heart-failure"))
        else:
            study = studies.create(lead, project, HEART_FAILURE)
        self._import(lead, project, rows, skipped_jobs=["index", "learn", "list_encounters"])
        self._client.force_login(accounts.add_person(None, project, "nurse", "", ["abstractor"]))
        return study

    def _three_notes_each(self) -> list[tuple[str, str]]:
        return [(f"P{n // NOTES_OF_A_PATIENT}", text) for n, text in enumerate(self._texts)]

    def _import(self, lead, project, rows: list[dict], skipped_jobs: list[str], codes: Collection[dict] = ()) -> None:
        from webapp.jobs.models import Job
        from webapp.notes.actions.importing import create_import

        # What an earlier measure has left undone stays so.
        Job.objects.exclude(project=project).filter(status="queued").update(status="cancelled")
        create_import(lead, project, [written("notes.jsonl", rows)], [written("codes.jsonl", codes)] if codes else [])
        self._seconds_by_job = run_jobs(skipped_jobs)
        # This stands for PostgreSQL's autovacuum. A site on SQLite gathers no statistics.
        if connection.vendor == "postgresql":
            connection.cursor().execute("ANALYZE")

    def _form_to(self, last_part_of_address: str) -> lxml.html.FormElement:
        forms = lxml.html.fromstring(self._page).forms
        return next(form for form in forms if form.action and form.action.endswith(f"/{last_part_of_address}/"))

    def _send_form(self, form: lxml.html.FormElement, chosen: list[tuple[str, str]], said: str) -> dict:
        """Send a form as its desk would, follow any redirects to the next piece of work, and return what it cost."""
        token = self._client.cookies["csrftoken"].value
        tied_by_id = [(each.name, each.value) for each in form.xpath("//input[@form=$id]", id=form.get("id", ""))]
        own = [("save_id", uuid4().hex), ("csrfmiddlewaretoken", token)]
        body = urlencode([*form.form_values(), *tied_by_id, *chosen, *own])
        kind = "application/x-www-form-urlencoded"
        cost = self._cost_of(self._client.post, form.action, body, kind, follow=True, headers={"hx-request": "true"})
        assert said in self._page and "note-text" in self._page
        return cost | {"page_kb": len(self._page) / 1000}

    def _cost_of(self, send, *arguments, **options) -> dict:
        """Send a request, keep its page, and return the milliseconds of CPU and the queries that it took."""
        statements = []

        def count(execute, sql, *rest):
            statements.append(sql)
            return execute(sql, *rest)

        database_before = database_milliseconds()
        with connection.execute_wrapper(count):
            python_before = time.process_time()
            reply = send(*arguments, **options)
            python = 1000 * (time.process_time() - python_before)
        database = database_milliseconds() - database_before
        assert reply.status_code == 200, reply.text
        self._page = reply.text
        return {"cpu_ms": python + database, "python_ms": python, "database_ms": database, "queries": len(statements)}


def sample_design(*sizes: int):
    from ml.evaluation import sampling

    design = getattr(sampling, "SampleDesign", None) or sampling.Design  # The first release has the second name.
    return design(*sizes)


def written(name: str, rows: Collection[dict]) -> Path:
    path = Path(os.environ["CHARTSIFT_HOME"], name)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def choose_codes(coder, chart) -> None:
    """Accept the first suggestions and reject the rest, and then remove any code that stops finalizing."""
    from coding.actions import editing
    from coding.workspace import Workspace
    from ml.terminology.codes import ICD10CM, Code

    for suggestion in Workspace(chart).needing_decision[:MOST_CODES_ACCEPTED]:
        editing.accept(coder, chart, Code(suggestion.system, suggestion.code), "Y")
    if undecided := [Code(each.system, each.code) for each in Workspace(chart).needing_decision]:
        editing.reject(coder, chart, undecided)
    while errors := Workspace(chart).errors:
        if errors[0].codes:
            editing.reject(coder, chart, errors[0].codes[:1])
        else:  # A stay needs a diagnosis.
            editing.accept(coder, chart, Code(ICD10CM, "J18.9"), "Y")


def run_jobs(skipped_kinds: Collection[str] = ("index", "learn", "list_encounters")) -> Counter[str]:
    """Do the jobs that the desk depends on, as the workers would, and return the CPU seconds of each kind."""
    from webapp.jobs.models import Job
    from webapp.jobs.runner import run_job

    needed = Job.objects.filter(status="queued").exclude(kind__in=skipped_kinds)
    seconds_by_kind = Counter()
    while job := needed.order_by("sent_at").first():
        began = cpu_seconds()
        run_job(job.pk)
        if hasattr(job, "chunks"):  # The first release has none.
            from webapp.jobs.chunks import run_chunk

            for chunk in job.chunks.filter(token=None).order_by("pk"):
                run_chunk(chunk.pk)
        seconds_by_kind[job.kind] += cpu_seconds() - began
    return seconds_by_kind


def cpu_seconds() -> float:
    return time.process_time() + database_milliseconds() / 1000


def database_milliseconds() -> float:
    """Return the CPU that this connection's PostgreSQL process has used, or 0 if there is none on this machine."""
    if connection.vendor != "postgresql":
        return 0
    folder = Path(f"/proc/{connection.connection.info.backend_pid}")
    if not folder.exists() or (folder / "comm").read_text().strip() != "postgres":
        return 0
    nanoseconds = (folder / "schedstat").read_text().split()[0]
    return int(nanoseconds) / 1e6


def answer_requests(site_class: type[SiteWithDesks]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    django.setup()
    assert Path(sys.modules["webapp"].__file__).is_relative_to(os.environ["PYTHONPATH"]), "Another checkout was found."
    call_command("migrate", verbosity=0)
    site = site_class(Path(sys.argv[1]))
    # Modules are loaded, and garbage is collected, as `chartsift serve` has it done, in the first release too.
    import_module("webapp.urls")
    import_module("webapp.jobs.health").broker_answers()
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(getattr(site, name)(*arguments)), flush=True)


if __name__ == "__main__":
    answer_requests(SiteWithDesks)
