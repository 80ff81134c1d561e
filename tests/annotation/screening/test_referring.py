"""Anyone who has read a note can send its patient for review."""

import json

import lxml.html
import pytest
from django.urls import reverse

from annotation.screening import exports, queries
from annotation.screening.actions.referring import send_for_review
from annotation.screening.models import Candidate, Referral, Standing
from annotation.screening.patient_record import PatientRecord
from annotation.screening.population import Population
from ml.errors import InputError
from webapp.notes.actions.undoing import reason_against_undoing
from webapp.notes.models import Note, Patient
from webapp.notes.viewer import open_note
from webapp.portal.erasure import erase_patient


def note(note_id, patient, text="Ankles swollen, sleeps upright.", **columns):
    return {"note_id": note_id, "patient_id": patient, "text": text, **columns}


def current(note_id):
    return Note.objects.get(identifier=note_id, is_current=True)


@pytest.fixture
def coder(member):
    return member("coder")


@pytest.fixture
def send(coder, study):
    def run(note_id, reason="Sounds like heart failure"):
        send_for_review(coder, study, open_note(coder, current(note_id)).note, reason)

    return run


@pytest.fixture
def queued(nurse, study):
    return lambda: {each.patient.identifier: each.status for each in queries.queue(nurse, study)}


def test_a_sent_patient_is_queued_and_is_a_known_miss_if_a_case(study, add_notes, send, queued, coder, decide, lead):
    source = add_notes([note("n", "p")])
    send("n")
    send("n")
    assert (queued(), Referral.objects.count()) == ({"p": f"Sent by {coder}"}, 1)
    assert reason_against_undoing(source)
    snapshot = Population(study).take_snapshot()
    assert (snapshot.flagged, snapshot.unflagged) == (0, 1)
    decide("p", "case")
    snapshot = Population(study).take_snapshot()
    assert (queued(), snapshot.found, snapshot.known_missed) == ({}, 0, 1)
    assert json.loads(next(exports.cohort_lines(lead, study, "jsonl")))["found_by"] == "referral"


def test_sending_overrules_the_criteria_and_a_rejection_but_not_a_case(study, add_notes, send, queued, decide):
    add_notes([note(name, name, "Has CHF.", age=13 if name == "child" else 70) for name in ("child", "no", "yes")])
    decide("no", "not_a_case")
    decide("yes", "case")
    for name in ("child", "no", "yes"):
        send(name)
    assert set(queued()) == {"child", "no"}
    found_by = {each.patient.identifier: each.found_by for each in Candidate.objects.all()}
    assert found_by == {"child": "referral", "no": "screening", "yes": "screening"}
    decide("no", "not_a_case")
    assert set(queued()) == {"child"}


def test_the_desk_shows_the_sent_note_beside_the_flagged_one(study, add_notes, send, candidate):
    add_notes([note("flagged", "p", "No CHF."), note("sent", "p"), note("other", "p", "Well.")])
    send("sent")
    record = PatientRecord(candidate("p"), shows_all=False)
    assert record.pages.first_page(also_ids=()) == {current("flagged").pk, current("sent").pk}


def test_a_referral_follows_its_note_to_another_patient(study, add_notes, send, queued):
    add_notes([note("n", "wrong"), note("other", "wrong", "Well.")])
    send("n")
    add_notes([note("n", "right")])
    assert set(queued()) == {"right"}


def test_a_referral_follows_a_merge(study, add_notes, add_files, send, queued):
    add_notes([note("n", "old"), note("other", "new", "Well.")])
    send("n")
    link = {"type": "replaced-by", "other": {"reference": "Patient/new"}}
    add_files({"Patient.ndjson": [{"resourceType": "Patient", "id": "old", "link": [link]}]})
    assert set(queued()) == {"new"}


def test_erasing_a_patient_erases_the_reason_even_if_the_note_has_moved(study, add_notes, send, administrator):
    add_notes([note("n", "wrong")])
    send("n")
    add_notes([note("n", "right")])
    erase_patient(administrator, Patient.objects.get(identifier="wrong"))
    assert (Referral.objects.count(), Candidate.objects.get().standing) == (0, Standing.UNFLAGGED)


def test_only_a_note_that_was_read_can_be_sent_and_only_with_a_reason(study, add_notes, send, coder, browser_of):
    add_notes([note("n", "p")])
    with pytest.raises(InputError, match="Open the note"):
        send_for_review(coder, study, current("n"), "A guess")
    address = reverse("send_for_review", args=[study.project_id, current("n").pk])
    assert browser_of(coder).get(address).status_code == 404
    with pytest.raises(InputError, match="Give a reason"):
        send("n", reason=" ")


@pytest.mark.parametrize(("came_from", "goes_to"), [("http://testserver/projects/?a=1", "/projects/?a=1"), ("", "/")])
def test_the_notes_page_links_to_the_form_which_goes_back(
    study, add_notes, lead, browser_of, queued, came_from, goes_to
):
    add_notes([note("n", "p")])
    client = browser_of(lead)
    note_page = lxml.html.fromstring(client.get(current("n").get_absolute_url()).text)
    (address,) = note_page.xpath("//a[.='Send for review']/@href")
    form = lxml.html.fromstring(client.get(address, headers={"Referer": came_from}).text).xpath("//main//form")[0]
    assert client.post(address, dict(form.form_values()) | {"reason": "Orthopnea"}).url == goes_to
    assert set(queued()) == {"p"}


def test_a_referral_that_arrives_while_the_patient_is_open_is_shown_before_any_decision(add_notes, send, desk, queued):
    add_notes([note("n", "p", "No CHF.")])
    for reason in ("See the echo", "And the BNP"):
        opened_before = desk("p")
        send("n", reason)
        refusal = opened_before.save("not_a_case")
        assert refusal.status_code == 409 and "has sent this patient for review since" in refusal.text
    opened_again = desk("p")
    assert "See the echo" in opened_again.text and "And the BNP" in opened_again.text
    opened_again.save("not_a_case")
    assert queued() == {}
