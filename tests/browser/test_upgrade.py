"""A site that the first release stopped in the middle of a working day is upgraded, and everyone finishes their work.

`tests/promises/at_work/1/make.py` says what each person had done.
"""

import json
import tarfile
from pathlib import Path

import psycopg
import pytest
from playwright.sync_api import expect

from annotation.gold.actions import rounds
from annotation.gold.models import Round, Seat
from annotation.screening.form.abstraction import form_of
from annotation.screening.form.answers import in_words
from annotation.screening.models import Audit, Candidate
from coding.models import Chart
from tests.browser.steps import choose, click, press, start_import
from tests.promises.store import AT_WORK
from tests.promises.test_stored import assert_holds
from tests.server import connected_to, serving
from tests.support import eventually
from webapp.accounts.models import User
from webapp.jobs.models import Job

VALUES = {
    "Ejection fraction (%)": "35.5",
    "NYHA class": "III",
    "Echo date": "2026-04-30",
    "Cardiologist": "Dr. Invented",
}


@pytest.fixture
def before(empty_env, django_db_blocker):
    """Puts the stored site in place, and gives its sign-ins, its lead's API token, and what the API then showed."""
    home, database_url = Path(empty_env["CHARTSIFT_HOME"]), empty_env.get("DATABASE_URL")
    with tarfile.open(AT_WORK / "1" / ("postgresql.tar.xz" if database_url else "sqlite.tar.xz")) as archive:
        archive.extractall(home, filter="data")
    if database_url:
        dump = (home / "database.sql").read_text().splitlines(keepends=True)
        with psycopg.connect(database_url) as database:
            database.execute("".join(line for line in dump if not line.startswith(("\\restrict", "\\unrestrict"))))
    with django_db_blocker.unblock(), connected_to(empty_env):
        yield json.loads((home / "before.json").read_text())


def test_work_in_progress_is_finished_after_an_upgrade(empty_env, before, new_page):
    with serving(empty_env, is_new=False) as (_, address, _):

        def still_signed_in(username):
            page = new_page("about:blank")
            page.context.add_cookies([{"name": "sessionid", "value": before["sessions"][username], "url": address}])
            page.goto(address)
            return page

        eventually(lambda: not Job.objects.under_way().exists())
        assert list(Job.objects.exclude(status="done").values_list("kind", "message")) == []
        lead = still_signed_in("lead")
        check_what_programs_read(lead.request, address, before)
        import_the_waiting_upload(lead, address)
        physician = still_signed_in("rater")
        finish_rating(physician)
        finish_the_round(still_signed_in("second"), address)
        answer_questions(physician, address)
        nurse = still_signed_in("nurse")
        finish_abstracting(nurse, address)
        finish_the_audit(nurse, lead, address)
        finish_coding(still_signed_in("coder"), address)


def check_what_programs_read(requests, address, before):
    """The old token reads what was decided, and the jobs that were killed have done the rest of their work once."""
    api, headers = f"{address}/api/v1/projects/1", {"Authorization": f"Bearer {before['token']}"}

    def rows(name):
        return requests.get(f"{api}/{name}/?text=true&limit=1000", headers=headers).json()["results"]

    # A finalized code adds to its patient's score, which only orders the queue.
    del before["read"]["candidates"][0]["score"]
    for name in ("notes", "studies", "candidates", "final-codes", "coding-decisions", "people"):
        assert_holds(rows(name), before["read"][name], name)
    late = [f"LATE-{number}" for number in range(1, 7)]
    assert [note["patient_id"] for note in rows("notes")][12:] == late
    assert sorted(each["patient_id"] for each in rows("candidates") if each["study"] == 1)[6:] == late
    suggested = {each["encounter_id"] for each in rows("suggestions") if each["code"] == "I50.9" and each["suggested"]}
    assert suggested >= {f"note:note-{patient}" for patient in late}
    found = requests.post(f"{api}/notes/search/", data={"words": "invented"}, headers=headers).json()
    assert len(found["results"]) == 18
    assert Round.objects.get(study__condition="Lipids").sample.count() == 2


def import_the_waiting_upload(lead, address):
    lead.goto(f"{address}/projects/1/notes/import/")
    click(lead, "Go on with them")
    start_import(lead)
    expect(lead.locator(".figures dd").first).to_have_text("1")


def finish_rating(physician):
    click(physician, "Rate notes")
    expect(physician.locator("mark")).to_have_text(["systolic"])
    choose(physician, "2", "Saved: Probable")
    expect(physician.get_by_label("Comment")).to_have_value("Ask about the echo.")
    choose(physician, "3", "Saved: Indeterminate")
    seats = Seat.objects.filter(round=1, claimed_by__username="rater").order_by("rating__value")
    assert list(seats.values_list("rating__value", "rating__comment", "rating__marks")) == [
        (1, "Stated plainly.", []),
        (2, "", [[40, 48]]),
        (3, "Ask about the echo.", []),
    ]


def finish_the_round(second, address):
    """Until the round closes, its raters are shown no question about its patients."""
    second.goto(f"{address}/projects/1/rounds/1/rate/")
    for _ in range(3):
        choose(second, "1", "Saved: Confirmed")
    rounds.close(User.objects.get(username="lead"), Round.objects.get(pk=1))


def answer_questions(physician, address):
    physician.goto(address)
    click(physician, "Answer questions")
    for question, asker in [("Is it still active?", "nurse"), ("Is it acute?", "coder")]:
        expect(physician.locator("#desk")).to_contain_text(question)
        physician.keyboard.type("Chronic, and active.")
        press(physician, "Control+Enter", f"Sent to {asker}")


def finish_abstracting(nurse, address):
    """The nurse confirms the patient whom she had open, and the one about whom she had asked."""
    nurse.goto(address + Candidate.objects.get(claimed_by__username="nurse").get_absolute_url())
    nurse.get_by_label("Evidence").first.check()
    choose(nurse, "1", "Saved: Case (ILL-4)")
    expect(nurse.locator(".decision")).to_contain_text("Chronic, and active.")
    expect(nurse.get_by_role("textbox", name="Ejection fraction")).to_have_value("35.5")
    nurse.get_by_label("Evidence").first.check()
    choose(nurse, "1", "Saved: Case (ILL-3)")
    for patient, outcome in [("ILL-1", "case"), ("ILL-2", "not_a_case"), ("ILL-3", "case")]:
        candidate = Candidate.objects.get(study=1, patient__identifier=patient)
        assert (candidate.decision.outcome, values_of(candidate)) == (outcome, VALUES)


def finish_the_audit(nurse, lead, address):
    nurse.goto(address)
    click(nurse, "Read for the audit")
    for _ in range(2):
        choose(nurse, "2", "Saved: Not a case")
    lead.goto(f"{address}/projects/1/studies/1/audits/1/")
    click(lead, "Close, and issue the statement")
    assert Audit.objects.values_list("size", "cases", "unread").get() == (6, 1, 0)
    found = Candidate.objects.get(study=1, patient__identifier__startswith="WELL")
    assert (found.decision.reason, values_of(found)) == ("Found by the audit.", VALUES)


def values_of(candidate):
    specs, values = form_of(candidate.study).specs, candidate.decision.values
    return {spec.label: in_words(spec, values[key], for_export=True) for key, spec in specs.items()}


def finish_coding(coder, address):
    """The coder finalizes the encounter that was held, and then takes back a step from before the upgrade."""
    assert Chart.objects.get(claimed_by__username="coder").encounter.identifier == "visit-ILL-3"
    click(coder, "Code encounters")
    expect(coder.locator("#desk")).to_contain_text("Chronic, and active.")
    finalize(coder, "visit-ILL-2")
    coder.goto(f"{address}/projects/1/coding/encounters/3/")
    press(coder, "Control+z", "Undone: Rejected E78.5")
    finalize(coder, "visit-ILL-3")
    finalized = Chart.objects.exclude(finalisation=None).order_by("pk")
    assert [[(line.code.code, line.poa) for line in chart.sheet.lines] for chart in finalized] == [
        [("I50.22", "Y")],
        [("I50.22", "Y")],
        [("I50.22", "Y"), ("I48.91", "N")],
    ]
    assert [(quote.start, quote.end) for quote in finalized[2].sheet.lines[1].evidence] == [(0, 13), (67, 86)]


def finalize(coder, encounter):
    press(coder, "d", "Rejected")
    coder.keyboard.press("Control+Enter")
    expect(coder.get_by_role("dialog", name=f"Finalize {encounter}?")).to_contain_text("as inpatient")
    press(coder, "Enter", f"Finalized {encounter}")
