"""One site that `growth.py` measures. It is 5,000 MTSamples notes and the work on them, copied with SQL up to a size.

A patient has three notes, and a note is an encounter. Half of the encounters came with codes, and the rest go to the
coders, who have finalized one in fifty. A tenth of the flagged patients are decided. The desks open on the originals,
so that each size shows the same patients and encounters.

`build_notes_alone` and `draw_round` also run on the first release.
"""

from collections.abc import Callable
from datetime import date, timedelta
from itertools import cycle, islice
from uuid import uuid4

from desks_site import (
    NOTES_OF_A_PATIENT,
    SiteWithDesks,
    answer_requests,
    choose_codes,
    cpu_seconds,
    run_jobs,
    sample_design,
)
from django.apps import apps
from django.db import connection
from django.urls import reverse

IMPORTED = 5000
SMALL_PROJECT = 200
FIRST_DAY = date(2026, 4, 1)
NOTES_IN_A_DAY = 6050
SUGGESTED_CHARTS = 90
FINALIZED_CHARTS = 50
NOTE_TABLES = ["notes.Patient", "notes.Encounter", "notes.Note", "notes.AssignedCode"]
WORK_TABLES = [
    *["screening.Result", "screening.Candidate", "screening.Decision"],
    *["screening.Decision_notes", "screening.Decision_evidence"],
    *["coding.Chart", "coding.Suggestion", "coding.Step", "coding.Finalisation", "coding.CodeDecision"],
]
BACKGROUND_JOBS = ["index", "learn", "suggest", "review_coding", "retrain_coding"]


class GrownSite(SiteWithDesks):
    def build_notes_alone(self, size: int) -> dict:
        self._start(skipped_jobs=[*BACKGROUND_JOBS, "screen", "list_encounters"])
        grow(NOTE_TABLES, size)
        return {}

    def build(self, size: int) -> dict:
        from webapp.accounts import actions as accounts
        from webapp.notes.actions.importing import queue_jobs_for_new_notes

        self._start(skipped_jobs=BACKGROUND_JOBS)
        self._decide_on_a_tenth()
        self._finalize_some()
        grow(NOTE_TABLES + WORK_TABLES, size)
        small = accounts.create_project(None, "Small")
        accounts.add_person(None, small, "lead", "", ["lead"])
        self._import(None, small, self._rows(SMALL_PROJECT), skipped_jobs=["list_encounters"])
        queue_jobs_for_new_notes(self._project)
        cancel_jobs_except("count")
        run_jobs()
        self._round = self._draw_round()
        return {}

    def count_again(self) -> dict:
        from annotation.screening.counts import STUDY_COUNTS
        from coding.counts import CODING_COUNTS
        from webapp.notes.counts.actions import recount

        subject_id_by_group = [(STUDY_COUNTS, self._study.pk), (CODING_COUNTS, self._project.pk)]
        return cost_of(lambda: [recount(group, self._project.pk, pk) for group, pk in subject_id_by_group])

    def open_page(self, name: str) -> dict:
        arguments = [] if name == "portal:home" else [self._project.pk]
        if name.startswith(("screening:", "gold:")) or name in ("studies:study", "studies:edit"):
            arguments.append(self._study.pk)
        self._client.force_login(self._lead)
        return self._cost_of(self._client.get, reverse(name, args=arguments))

    def open_desk(self, role: str) -> dict:
        from webapp.accounts.models import User

        address = {
            "physician": reverse("gold:next", args=[self._project.pk, self._round.pk]),
            "abstractor": reverse("screening:next", args=[self._project.pk, self._study.pk]),
            "coder": reverse("coding:next", args=[self._project.pk]),
        }[role]
        self._client.force_login(User.objects.get(username=role))
        return self._cost_of(self._client.get, address, follow=True)

    def draw_round(self) -> dict:
        return cost_of(self._draw_round)

    def start_audit(self) -> dict:
        from annotation.screening.actions import audits

        return cost_of(lambda: audits.start(self._lead, self._study, target=50, size=500))

    def index(self) -> dict:
        from webapp.notes.actions.importing import queue_jobs_for_new_notes

        queue_jobs_for_new_notes(self._project)
        cancel_jobs_except("index")
        cost = cost_of(lambda: run_jobs(skipped_kinds=()))
        vacuum()
        return cost

    def search(self, project_name: str, typed: dict[str, str]) -> dict:
        from webapp.accounts.models import Project

        self._client.force_login(self._lead)
        address = reverse("notes:list", args=[Project.objects.get(name=project_name).pk])
        self._client.get(address)
        token = {"csrfmiddlewaretoken": self._client.cookies["csrftoken"].value}
        return self._cost_of(self._client.post, address, typed | token, follow=True)

    def _start(self, skipped_jobs: list[str]) -> None:
        """Import the notes for a study of heart failure. One coded encounter in fifteen has its code."""
        from annotation.studies import actions as studies
        from annotation.studies.definitions import HEART_FAILURE
        from webapp.accounts import actions as accounts

        self._project = accounts.create_project(None, "Hospital")
        self._lead = accounts.add_person(None, self._project, "lead", "", ["lead"])
        self._physician = accounts.add_person(None, self._project, "physician", "", ["physician"])
        self._study = studies.create(self._lead, self._project, HEART_FAILURE)
        codes = [{"note_id": f"N{n}", "code": "I10" if n % 30 else "I50.9"} for n in range(0, IMPORTED, 2)]
        self._import(self._lead, self._project, self._rows(IMPORTED), skipped_jobs, codes)

    def _rows(self, count: int) -> list[dict]:
        return [
            {
                "note_id": f"N{n}",
                "patient_id": f"P{n // NOTES_OF_A_PATIENT}",
                "date": str(FIRST_DAY + timedelta(n // NOTES_IN_A_DAY)),
                "text": text,
            }
            for n, text in enumerate(islice(cycle(self._texts), count))
        ]

    def _decide_on_a_tenth(self) -> None:
        from annotation.screening import queries
        from annotation.screening.actions import deciding
        from annotation.screening.actions.findings import FindingDetails
        from webapp.accounts import actions as accounts

        abstractor = accounts.add_person(None, self._project, "abstractor", "", ["abstractor"])
        for number, candidate in enumerate(list(queries.every_candidate(self._study).order_by("pk"))[::10]):
            shown = list(candidate.patient.notes.values_list("pk", flat=True))
            outcome = "case" if number % 2 else "not_a_case"
            deciding.decide(abstractor, candidate, outcome, shown, FindingDetails(evidence=shown[:1]))

    def _finalize_some(self) -> None:
        """Have codes suggested for the oldest encounters, and finalize the first of those."""
        from coding import queries
        from coding.actions import finalising
        from coding.models import Chart
        from coding.workspace import Workspace
        from webapp.accounts import actions as accounts
        from webapp.catalogue.actions import install_release

        install_release()
        oldest_ids = list(Chart.objects.order_by(*queries.OLDEST_FIRST).values_list("pk", flat=True)[:SUGGESTED_CHARTS])
        self._coder = accounts.add_person(None, self._project, "coder", "", ["coder"])
        run_jobs(BACKGROUND_JOBS)
        # The others are hidden from the job, which would otherwise read them all.
        others = Chart.objects.exclude(pk__in=oldest_ids)
        others.update(is_pending=False)
        run_jobs([kind for kind in BACKGROUND_JOBS if kind != "suggest"])
        others.update(is_pending=True)
        for chart in Chart.objects.filter(pk__in=oldest_ids[:FINALIZED_CHARTS]):
            choose_codes(self._coder, chart)
            finalising.finalise(self._coder, chart, Workspace(chart).seen)
        run_jobs(BACKGROUND_JOBS)

    def _draw_round(self):
        """Draw a round of the default design. It has a rater of its own, unless it is the first."""
        from annotation.gold.actions import rounds
        from annotation.gold.models import Round
        from webapp.accounts import actions as accounts

        rater = self._physician
        if Round.objects.exists():
            rater = accounts.add_person(None, self._project, uuid4().hex, "", ["physician"])
        cancel_jobs_except()
        round = rounds.start(self._lead, self._study, [rater], sample_design(), 1, seed=1)
        run_jobs()
        assert Round.objects.get(pk=round.pk).drawn_at
        return round


def cost_of(work: Callable[[], object]) -> dict:
    began = cpu_seconds()
    work()
    return {"cpu_ms": 1000 * (cpu_seconds() - began)}


def cancel_jobs_except(*kinds: str) -> None:
    apps.get_model("jobs.Job").objects.filter(status="queued").exclude(kind__in=kinds).update(status="cancelled")


def grow(table_names: list[str], size: int) -> None:
    """Add numbered copies of the imported rows. Each copy's ids follow the last's, and its dates are later."""
    models = [apps.get_model(name) for name in table_names]
    with connection.cursor() as cursor:
        # Foreign keys go unchecked, which would take longer than the copying.
        cursor.execute("SET session_replication_role = replica")
        for model in models:
            table, fields = model._meta.db_table, model._meta.concrete_fields
            assert not model.objects.filter(pk__gt=IMPORTED).exists()
            columns = ", ".join(f'"{field.column}"' for field in fields)
            copies = f"generate_series(1, {size // IMPORTED - 1}) AS copy"
            originals = f"LATERAL (SELECT * FROM {table} WHERE id <= {IMPORTED} AND copy > 0 ORDER BY id) AS original"
            values = ", ".join(copied_value(field, models) for field in fields)
            cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {values} FROM {copies}, {originals}")
            cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), {size})")
        cursor.execute("RESET session_replication_role")
    vacuum()


def copied_value(field, copied_models: list) -> str:
    if field.primary_key or field.related_model in copied_models or field.name == "newest_note":
        return f"{field.column} + copy * {IMPORTED}"
    if field.name == "identifier":
        return "identifier || '-' || copy"
    if field.name == "score" and field.model.__name__ == "Candidate":
        return "score - copy * 1000"
    return f"date + copy * {IMPORTED} / {NOTES_IN_A_DAY}" if field.name == "date" else f'"{field.column}"'


def vacuum() -> None:
    """Do what autovacuum would have by the time that anyone looks."""
    connection.cursor().execute("VACUUM ANALYZE")


if __name__ == "__main__":
    answer_requests(GrownSite)
