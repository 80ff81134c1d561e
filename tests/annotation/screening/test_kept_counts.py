"""A large project's pages show kept counts, say when those are behind, and never start an audit on them."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotation.screening.actions import screening
from annotation.screening.counts import STUDY_COUNTS, CaseFindingCounts, counts_of
from annotation.screening.models import Audit
from annotation.studies import actions as studies
from ml.criteria.criteria import Criteria
from tests.support import run_jobs, run_turn
from webapp.accounts.actions import create_project
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job
from webapp.notes.counts import actions, showing
from webapp.notes.models import KeptCounts

PAGES = ["overview", "audits", "criteria", "classifiers", "data", "double"]
BEHIND = "They are being counted again."
ADULTS = Criteria.from_json({"include": [{"kind": "age", "youngest": 18}]})


@pytest.fixture(autouse=True)
def large(monkeypatch, study, lead, add_notes, decide):
    """Four flagged patients, of whom one is a case and one a child, and four who are not flagged."""
    monkeypatch.setattr(showing, "MOST_NOTES_COUNTED_FOR_A_PAGE", 5)
    monkeypatch.setattr(actions, "_REST_BETWEEN_COUNTS", 0)
    studies.change_criteria(lead, study, ADULTS)
    flagged = [{"patient_id": f"F{n}", "text": "CHF", "age": 10 if n == 3 else 50} for n in range(4)]
    add_notes(flagged + [{"patient_id": f"U{n}", "note_id": f"U{n}", "text": "Tired"} for n in range(4)])
    decide("F0", "case")
    run_jobs()


@pytest.fixture
def opened(lead, browser_of, url):
    client = browser_of(lead)
    return lambda name: client.get(url(name))


def recounts():
    return Job.objects.filter(kind="recount")


def is_behind(study):
    return counts_of(study).counts_to_show(CaseFindingCounts).is_behind


def test_kept_counts_are_the_same_as_new_ones_down_to_the_order_of_their_labels(study, decide):
    decide("F1", "not_a_case")
    for kind in STUDY_COUNTS.kinds:
        counted = counts_of(study).counts_to_show(kind)
        assert counted.kept and repr(counted.counts) == repr(kind.of(study))


def test_looking_at_the_pages_counts_no_notes_and_starts_no_job(opened):
    opened("overview")
    with CaptureQueriesContext(connection) as queries:
        assert all("Nothing has changed since." in opened(name).text for name in PAGES)
    assert not any("screening_result" in query["sql"] for query in queries) and not recounts().exists()


def test_after_a_decision_the_pages_say_so_until_one_job_has_counted_again(opened, decide, lead, browser_of):
    opened("overview")
    decide("F1", "case")
    assert all(BEHIND in opened(name).text for name in PAGES) and recounts().count() == 1
    overview = opened("overview")
    assert overview.context["flow"][-1].number == 1 and overview.context["waiting"] == 1
    asking = html.unescape(re.search(r'hx-get="([^"]*shown=[^"]*)"', overview.text)[1])
    assert browser_of(lead).get(asking).status_code == 204
    run_jobs()
    assert "Show the new counts" in browser_of(lead).get(asking).text
    overview = opened("overview")
    assert overview.context["flow"][-1].number == 2 and BEHIND not in overview.text


def test_codes_that_arrive_later_leave_the_counts_behind_until_they_are_applied(study, add_notes, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("tests.support.run_turn", lambda job: job.delete() if job.kind == "recheck" else run_turn(job))
        add_notes([], [{"note_id": "U0", "code": "I50.9"}])
    recheck = jobs.start(None, study.project, "recheck", "Apply codes and criteria")
    assert not is_behind(study)
    run_turn(recheck)
    assert is_behind(study)
    assert counts_of(study).present_counts(CaseFindingCounts).flow[2].number == 4


def test_work_in_another_project_changes_nothing(study, add_notes):
    assert not is_behind(study)
    add_notes([{"text": "CHF"}], to=create_project(None, "Renal"))
    assert not is_behind(study)


def test_a_recount_waits_its_turn_and_is_asked_for_again_if_it_is_canceled(study, decide, lead, monkeypatch):
    monkeypatch.setattr(actions, "_REST_BETWEEN_COUNTS", 100_000)
    assert not is_behind(study)
    decide("F1", "case")
    assert is_behind(study) and not recounts().exists()
    for _ in range(2):
        KeptCounts.objects.update(next_count_at=timezone.now())
        assert is_behind(study) and recounts().count() == 1
    jobs.cancel(lead, recounts().get())
    KeptCounts.objects.update(next_count_at=timezone.now())
    assert is_behind(study) and recounts().under_way().count() == 1


def test_an_audit_and_the_diagrams_file_never_rest_on_kept_counts(opened, decide, patients, lead, browser_of, url):
    opened("audits")
    decide("F1", "case")
    patients(U4="Tired", U5="Tired")
    assert opened("audits").context["snapshot"].unflagged == 4
    assert "Notes screened (n = 10)" in opened("export_flow").getvalue().decode()
    browser_of(lead).post(url("audits"), {"target": 80, "looks": 1, "size": 6, "start": "80-1-6"})
    audit = Audit.objects.get()
    assert (audit.notes, audit.found, audit.undecided, audit.unflagged, audit.seats.count()) == (10, 2, 1, 6, 6)


def test_one_criterions_counts_are_never_shown_beside_another(opened, study, lead):
    def met():
        return [row.counts.met for _, _, rows, _ in opened("criteria").context["lists"] for row in rows]

    assert met() == [3]
    studies.change_criteria(lead, study, Criteria.from_json({"include": [{"kind": "age", "youngest": 5}]}))
    assert met() == [0] and "not final" in opened("criteria").text
    run_jobs()
    opened("criteria")
    run_jobs()
    assert met() == [4]


def test_notes_are_not_said_to_wait_once_they_have_been_screened(opened, study, lead, patients):
    screening.change_setup(lead, study, deadline_hours=24, is_paused=True)
    patients(U4="Tired")
    assert opened("overview").context["unscreened"] == 1
    screening.change_setup(lead, study, deadline_hours=24, is_paused=False)
    run_jobs()
    assert opened("overview").context["unscreened"] == 0
