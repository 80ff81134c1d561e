import time
from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.screening import queries
from annotation.screening.actions import deciding, screening
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.form.actions import retire_field
from annotation.screening.models import Candidate, Decision, setup_of
from annotation.screening.tasks import screening as tasks
from annotation.studies import actions as studies
from annotation.studies.definitions import HEART_FAILURE
from ml.errors import InputError
from tests.support import as_drawn, at_once, run_jobs, run_turn, write_rows
from webapp.audit.models import Entry
from webapp.jobs.models import Job
from webapp.jobs.runner import run_job
from webapp.notes.actions.importing import create_import
from webapp.notes.counts.showing import Countable
from webapp.review.claims import claim_first

pytestmark = pytest.mark.quick

BACK_PAIN = "Back pain after lifting boxes."


def names(queue):
    return [str(candidate.patient) for candidate in queue]


def test_a_new_study_flags_by_its_terms_at_once_with_the_negated_last(project, lead, nurse, add_notes):
    texts = {"A": "No CHF.", "B": BACK_PAIN, "C": "CHF with pulmonary edema.", "D": "History of CHF."}
    add_notes([{"patient_id": patient, "text": text} for patient, text in texts.items()])
    study = studies.create(lead, project, HEART_FAILURE)
    run_jobs()
    assert names(queries.queue(nurse, study)) == ["C", "D", "A"]


def test_the_lead_can_leave_out_sections_and_negated_terms(study, lead, nurse, patients, browser_of):
    patients(A="No CHF.", B="FAMILY HISTORY: CHF", C="Nil CHF.", D="No CHF then. CHF now.")
    page, client = f"{study.get_absolute_url()}reading/", browser_of(lead)
    sent = as_drawn(client.get(page))
    sent |= {"rules": "[negated: before]\r\nnil", "sections_left_out": ["family history"], "hide_negated": "on"}
    assert "<td>Negated</td>" in client.post(page, sent | {"trial": "Nil CHF"}).text
    assert "Line 1" in client.post(page, sent | {"rules": "nil", "save": ""}).text
    run_jobs()
    assert len(queries.queue(nurse, study)) == 4
    client.post(page, sent | {"save": ""})
    run_jobs()
    assert names(queries.queue(nurse, study)) == ["D"]


def test_an_arrival_does_not_wait_behind_a_backlog(study, project, lead, add_notes, monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "NOTES_IN_A_CHUNK", 5)
    add_notes([{"text": f"Note {n}"} for n in range(20)])
    studies.change(lead, study, HEART_FAILURE._replace(terms=["CHF"]))
    run_turn(Job.objects.filter(kind="screen").last())
    run_job(create_import(None, project, [write_rows(tmp_path / "new.jsonl", [{"text": "CHF"}])]).job_id)
    run_turn(Job.objects.filter(kind="screen").last())
    assert (Candidate.objects.count(), queries.unscreened(study).count()) == (1, 1)
    run_jobs()
    assert not queries.unscreened(study).exists()


def test_a_screening_that_ends_while_the_page_is_made_is_not_asked_for_again(
    study, lead, patients, browser_of, url, monkeypatch
):
    patients(A="Dropsy")
    studies.change(lead, study, HEART_FAILURE._replace(terms=["dropsy"]))
    count = Countable.counts_to_show

    def count_and_then_finish(*arguments):
        counted = count(*arguments)
        run_jobs()
        return counted

    monkeypatch.setattr(Countable, "counts_to_show", count_and_then_finish)
    page = browser_of(lead).get(url("overview")).text
    assert "The notes are being screened" in page and "yet to be screened" not in page


def test_a_paused_study_catches_up(study, lead, nurse, project, patients):
    screening.change_setup(lead, study, 24, is_paused=True)
    patients(A="CHF")
    assert not Candidate.objects.exists() and not list(queries.waiting_work(nurse, project))
    screening.change_setup(lead, study, 24, is_paused=False)
    run_jobs()
    assert names(queries.queue(nurse, study)) == ["A"]


def test_the_desk_shows_the_flagged_notes_in_date_order(study, nurse, add_notes, browser_of, url):
    notes = [("2026-03-01", "No <b>CHF</b>."), ("2026-01-01", "CHF"), ("2026-02-01", BACK_PAIN)]
    add_notes([{"patient_id": "A", "date": date, "text": text} for date, text in notes])
    client = browser_of(nurse)
    page = client.get(url("next"), follow=True)
    assert [opened.note.date.month for opened in page.context["notes"]] == [1, 3]
    assert '&lt;b&gt;<mark data-for="term" data-label="negated">CHF</mark>' in page.text
    assert Entry.objects.filter(action="note.read").count() == 2
    assert len(client.get(page.request["PATH_INFO"] + "?all").context["notes"]) == 3


def test_a_decision_holds_its_details_and_is_saved_once(add_field, lead, nurse, patients, candidate, browser_of, url):
    number = add_field("EF", "number")
    choice = add_field("Class", "choice", ["I", "II"])
    note, client = patients(A="CHF").notes.get().pk, browser_of(nurse)
    good = {
        "outcome": "case",
        "seen": note,
        "evidence": note,
        "onset": "2026-01-31",
        number.key: "35.0",
        choice.key: "2",
    }
    faults = [{"outcome": "banana"}, {"evidence": []}, {"evidence": note + 1}, {"onset": "2999-01-01"}]
    for fault in [*faults, {number.key: "NaN"}, {number.key: "1e999"}, {choice.key: "V"}]:
        assert client.post(url("decide", candidate("A")), good | fault).status_code == 422, fault
    for _ in range(2):
        client.post(url("decide", candidate("A")), good)
    decision = Decision.objects.get()
    assert (str(decision.onset), decision.evidence.get().pk) == ("2026-01-31", note)
    assert decision.values == {number.key: "35.0", choice.key: "2"}
    assert 'value="35.0"' in client.get(url("candidate", candidate("A"))).text
    retire_field(lead, number)
    good["after"] = decision.pk
    client.post(
        url("decide", candidate("A")),
        {key: value for key, value in good.items() if key != number.key} | {choice.key: ""},
    )
    assert candidate("A").decision.values == {number.key: "35.0"}


def test_the_queue_shows_each_wait_against_the_deadline(study, nurse, patients, browser_of, url):
    patients(A="CHF", B="No CHF")
    Candidate.objects.filter(patient__identifier="B").update(waiting_since=timezone.now() - timedelta(hours=27))
    page = browser_of(nurse).get(url("next"), follow=True)
    assert "Due in 23 h" in page.text and "Overdue by 3 h" in page.text
    assert page.context["oldest_url"] == Candidate.objects.get(patient__identifier="B").get_absolute_url()
    assert "1 overdue." in page.text


def test_a_rejected_patient_returns_with_a_new_flag_and_a_case_does_not(patients, decide, candidate):
    patients(A="CHF", B="CHF")
    decided = decide("A", "not_a_case").created_at
    decide("B", "case")
    patients(A=BACK_PAIN)
    assert not candidate("A").is_waiting
    patients(A="Worse CHF", B="Worse CHF")
    assert (candidate("A").is_waiting, candidate("B").is_waiting) == (True, False)
    assert candidate("A").waiting_since > decided


def test_a_flag_that_arrives_while_the_page_is_open_is_not_lost(nurse, patients, candidate):
    on_screen = patients(A="No CHF").notes.get()
    patients(A="Florid CHF")
    deciding.decide(nurse, candidate("A"), "not_a_case", [on_screen.pk], FindingDetails())
    assert candidate("A").is_waiting


def test_a_changed_mind_supersedes_and_overwrites_nothing(patients, decide, candidate):
    patients(A="CHF")
    decide("A", "not_a_case")
    decide("A", "case")
    assert [d.outcome for d in Decision.objects.order_by("pk")] == ["not_a_case", "case"]
    assert candidate("A").outcome == "case"


def test_a_page_that_has_gone_stale_cannot_undo_a_case(nurse, member, patients, decide, candidate):
    note = patients(A="CHF").notes.get()
    decide("A", "case", by=member("abstractor"))
    with pytest.raises(InputError, match="since you opened"):
        deciding.decide(nurse, candidate("A"), "not_a_case", [note.pk], FindingDetails(), decision_id_seen=None)


def test_a_case_whose_evidence_moves_to_another_patient_is_checked_once(study, lead, nurse, add_notes, decide):
    add_notes([{"note_id": "n", "patient_id": "A", "text": "CHF"}, {"patient_id": "A", "text": "CHF, again"}])
    decide("A", "case")
    add_notes([{"note_id": "n", "patient_id": "B", "text": "CHF"}])
    assert names(queries.queue(nurse, study)) == ["A", "B"]
    decide("A", "case")
    studies.change(lead, study, HEART_FAILURE._replace(terms=["CHF"]))
    run_jobs()
    assert names(queries.queue(nurse, study)) == ["B"]


def test_a_patient_with_very_many_notes_can_be_decided(study, add_notes, candidate, desk):
    add_notes([{"patient_id": "A", "text": f"CHF {n}"} for n in range(1010)])
    desk("A").save("not_a_case", passes_over="on")
    assert not candidate("A").is_waiting


def test_an_amended_note_takes_its_flag_with_it(study, add_notes, candidate):
    add_notes([{"note_id": "n", "patient_id": "A", "text": "CHF"}])
    add_notes([{"note_id": "n", "patient_id": "B", "text": "CHF"}])
    assert (candidate("A").is_waiting, candidate("B").is_waiting) == (False, True)


def test_a_note_amended_twice_before_screening_strands_no_patient(
    study, nurse, project, add_notes, candidate, tmp_path
):
    add_notes([{"note_id": "n", "patient_id": "A", "text": "CHF"}])
    for text in ("CHF", "More CHF"):
        rows = write_rows(tmp_path / "again.jsonl", [{"note_id": "n", "patient_id": "B", "text": text}])
        run_job(create_import(None, project, [rows]).job_id)
    assert candidate("A") not in queries.queue(nurse, study)
    run_jobs()
    assert (candidate("A").is_waiting, candidate("B").is_waiting) == (False, True)


def test_a_new_term_has_the_notes_screened_again(study, lead, patients, candidate):
    patients(A="Takotsubo")
    assert not Candidate.objects.exists()
    studies.change(lead, study, HEART_FAILURE._replace(terms=["Takotsubo"]))
    run_jobs()
    assert candidate("A").is_waiting


@pytest.mark.django_db(transaction=True)
def test_abstractors_who_work_at_once_get_different_patients(study, member, project, patients, decide):
    patients(**dict.fromkeys("ABCDEF", "CHF"))
    nurses = [member("abstractor") for _ in range(6)]
    claimed = at_once(lambda nurse: (nurse, claim_first(nurse, project.pk, queries.queue(nurse, study))), nurses)
    at_once(lambda pair: decide(str(pair[1].patient), "case", by=pair[0]), claimed)
    assert Candidate.objects.filter(queries.IS_CASE).count() == Decision.objects.count() == 6


def test_a_claim_keeps_others_out_until_it_lapses(study, nurse, member, project, patients, decide):
    patients(A="CHF")
    claim_first(nurse, project.pk, queries.queue(nurse, study))
    other = member("abstractor")
    with pytest.raises(InputError, match="is working on this"):
        decide("A", "case", by=other)
    Candidate.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    assert decide("A", "case", by=other).created_by == other


def test_a_lead_who_looks_at_a_patient_claims_nothing(lead, patients, candidate, browser_of, url):
    patients(A="CHF")
    assert not browser_of(lead).get(url("candidate", candidate("A"))).context["may_decide"]
    assert candidate("A").claimed_by is None


def test_a_patient_whom_a_colleague_holds_is_not_called_no_one(
    study, member, project, nurse, patients, browser_of, url
):
    patients(A="CHF")
    claim_first(nurse, project.pk, queries.queue(nurse, study))
    assert f"1 waiting patient is open at the desk of {nurse}" in browser_of(member("abstractor")).get(url("next")).text


def test_any_patient_can_be_found_by_part_of_their_id(nurse, lead, patients, decide, browser_of, url):
    patients(**{f"MRN{number}": "CHF" for number in range(1, 13)})
    for number in range(1, 13):
        decide(f"MRN{number}", "case" if number == 12 else "not_a_case")
    for person in (nurse, lead):
        found = browser_of(person).post(url("find"), {"patient": " mrn1"}, follow=True)
        assert sorted(names(found.context["page"])) == ["MRN1", "MRN10", "MRN11", "MRN12"]
        assert "mrn" not in found.redirect_chain[0][0].lower()
    cases = browser_of(lead).post(url("find"), {"patient": "1", "recruiting": ""}, follow=True)
    assert names(cases.context["page"]) == ["MRN12"]
    assert "No flagged patient has that id" in browser_of(nurse).post(url("find"), {"patient": "%"}, follow=True).text
    assert len(browser_of(nurse).get(url("patients") + "?show=rejected").context["page"]) == 11


def test_older_settings_do_not_overwrite_newer(study, lead, browser_of, url):
    client = browser_of(lead)
    older = as_drawn(client.get(url("settings")))
    screening.change_setup(lead, study, 24, is_paused=True)
    assert "changed “Pause this study”" in client.post(url("settings"), older | {"deadline_hours": 48}).text
    assert (setup_of(study).is_paused, setup_of(study).deadline_hours) == (True, 24)


def test_a_claim_lapses_and_a_wait_grows_overdue_after_the_desk_has_built_its_queries(
    study, nurse, patients, browser_of, url, member
):
    patients(A="CHF")
    colleague = member("abstractor")
    browser_of(colleague).get(url("next"))
    client = browser_of(nurse)
    assert "No patient is free" in client.get(url("next"), follow=True).text
    Candidate.objects.update(claimed_until=timezone.now(), waiting_since=timezone.now() - timedelta(hours=24))
    time.sleep(0.002)  # SQLite's clock counts milliseconds.
    assert "1 overdue." in client.get(url("next"), follow=True).text


def test_a_lapsed_claim_is_taken_over_though_this_machines_clock_is_behind(study, nurse, member, patients, monkeypatch):
    patients(A="CHF")
    now = timezone.now()
    Candidate.objects.update(claimed_by=member("abstractor"), claimed_until=now - timedelta(seconds=1))
    monkeypatch.setattr(timezone, "now", lambda: now - timedelta(minutes=1))
    assert claim_first(nurse, study.project_id, queries.queue(nurse, study)) == Candidate.objects.get(claimed_by=nurse)
