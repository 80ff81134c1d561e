from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse
from django.utils import timezone

from annotation.screening import actions, queries, tasks
from annotation.screening.models import Candidate, Decision, activation_of
from annotation.studies import actions as studies
from annotation.studies.definitions import HEART_FAILURE
from ml.errors import InputError
from tests.support import at_once, run_jobs, write_rows
from webapp.accounts.actions import add_person, create_project
from webapp.audit.models import Entry
from webapp.jobs.models import Job
from webapp.jobs.runner import run_job
from webapp.notes.actions.importing import create_import
from webapp.notes.models import Note
from webapp.registry import actions as registry
from webapp.registry.models import ModelVersion
from webapp.review.claims import claim_first

BACK_PAIN = "Back pain after lifting boxes. The lumbar muscles are tender. Straight leg raising is negative."


@pytest.fixture
def screened(invented, study, lead, monkeypatch):
    monkeypatch.setattr(tasks, "CHUNK", 40)
    actions.start_training(lead, study, 0.98)
    run_jobs()
    return study


@pytest.fixture
def nurse(member):
    return member("abstractor")


def candidate(patient):
    return Candidate.objects.get(patient__identifier=patient)


def decide(nurse, patient, outcome):
    seen = Note.objects.filter(patient__identifier=patient).values_list("pk", flat=True)
    return actions.decide(nurse, candidate(patient), outcome, "", list(seen))


def test_training_makes_both_classifiers_and_screens_every_note(screened, invented):
    assert sorted(v.settings["classifier"] for v in ModelVersion.objects.all()) == ["naive_bayes", "perceptron"]
    assert queries.results(screened).count() == Note.objects.count() > tasks.CHUNK
    assert Job.objects.filter(kind="screen").last().message == f"Screened {Note.objects.count()} notes."


def test_an_uncoded_note_is_no_negative(screened, invented):
    figures = activation_of(screened).version.figures
    assert figures["positives"] + figures["all_negatives"] == sum(len(v.notes) for v in invented if v.is_coded)


def test_training_without_cases_is_refused(study, lead):
    with pytest.raises(InputError, match="No note has one of the study’s codes"):
        actions.start_training(lead, study, 0.98)


def test_the_desk_shows_the_likeliest_patient_and_saves_a_decision_once(screened, nurse, project, browser_of):
    client = browser_of(nurse)
    page = client.get(reverse("screening:next", args=[project.pk, screened.pk]), follow=True)
    first, seen = page.context["candidate"], [opened.note.pk for opened in page.context["notes"]]
    assert first.score == max(queries.flags(screened).values_list("score", flat=True))
    assert sorted(Entry.objects.filter(action="note.read").values_list("subject_id", flat=True)) == sorted(seen)
    url = reverse("screening:decide", args=[project.pk, screened.pk, first.pk])
    assert client.post(url, {"outcome": "banana", "seen": seen}).status_code == 422
    for _ in range(2):
        after = client.post(url, {"outcome": "case", "seen": seen}, follow=True)
    assert Decision.objects.get().version == activation_of(screened).version
    assert after.context["candidate"] != first


def test_a_rejected_patient_returns_with_a_new_flag_and_a_case_does_not(screened, nurse, add_notes):
    add_notes([{"patient_id": patient, "text": "CHF"} for patient in "AB"])
    decide(nurse, "A", "not_a_case")
    decide(nurse, "B", "case")
    add_notes([{"patient_id": "A", "text": BACK_PAIN}])
    assert not candidate("A").is_waiting
    add_notes([{"patient_id": patient, "text": "Worse CHF"} for patient in "AB"])
    assert (candidate("A").is_waiting, candidate("B").is_waiting) == (True, False)


def test_a_flag_that_arrives_while_the_page_is_open_is_not_lost(screened, nurse, add_notes):
    on_screen = add_notes([{"patient_id": "A", "text": "No CHF"}]).notes.get()
    add_notes([{"patient_id": "A", "text": "Florid CHF"}])
    actions.decide(nurse, candidate("A"), "not_a_case", "", [on_screen.pk])
    assert candidate("A").is_waiting


def test_a_changed_mind_supersedes_and_overwrites_nothing(screened, nurse, add_notes):
    add_notes([{"patient_id": "A", "text": "CHF"}])
    decide(nurse, "A", "not_a_case")
    decide(nurse, "A", "case")
    assert [d.outcome for d in Decision.objects.order_by("pk")] == ["not_a_case", "case"]
    assert candidate("A").decision.outcome == "case"


def test_an_amended_note_takes_its_flag_with_it(screened, add_notes):
    add_notes([{"note_id": "n", "patient_id": "A", "text": "CHF"}])
    add_notes([{"note_id": "n", "patient_id": "B", "text": "CHF"}])
    assert (candidate("A").is_waiting, candidate("B").is_waiting) == (False, True)


def test_a_note_amended_twice_before_screening_strands_no_patient(screened, nurse, project, add_notes, tmp_path):
    add_notes([{"note_id": "n", "patient_id": "A", "text": "CHF"}])
    for text in ("CHF", "More CHF"):
        rows = write_rows(tmp_path / "again.jsonl", [{"note_id": "n", "patient_id": "B", "text": text}])
        run_job(create_import(None, project, [rows]).job_id)
    assert candidate("A") not in queries.queue(nurse, screened)
    run_jobs()
    assert (candidate("A").is_waiting, candidate("B").is_waiting) == (False, True)


def test_a_new_term_has_the_notes_screened_again(screened, lead, add_notes):
    add_notes([{"patient_id": "A", "text": f"{BACK_PAIN} HFpEF."}])
    assert not Candidate.objects.filter(patient__identifier="A").exists()
    studies.change(lead, screened, HEART_FAILURE._replace(terms=["HFpEF"]))
    run_jobs()
    assert candidate("A").is_waiting


@pytest.mark.django_db(transaction=True)
def test_abstractors_who_ask_at_once_get_different_patients(screened, member, project):
    nurses = [member("abstractor") for _ in range(6)]
    claimed = at_once(lambda nurse: claim_first(nurse, project.pk, queries.queue(nurse, screened)).pk, nurses)
    assert len(set(claimed)) == 6


def test_a_claim_keeps_others_out_until_it_lapses(screened, nurse, member, project):
    held = claim_first(nurse, project.pk, queries.queue(nurse, screened))
    other = member("abstractor")
    with pytest.raises(InputError, match="is working on this"):
        decide(other, held.patient.identifier, "case")
    Candidate.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    assert decide(other, held.patient.identifier, "case").created_by == other


def test_a_copied_model_screens_another_project_that_the_lead_leads(screened, lead, add_notes):
    target, version = create_project(None, "Renal"), activation_of(screened).version
    with pytest.raises(PermissionDenied):
        registry.copy(lead, version, target)
    add_person(None, target, lead.username, "", ["lead"])
    add_notes([{"text": "CHF"}, {"text": BACK_PAIN}], to=target)
    there = studies.create(lead, target, HEART_FAILURE)
    with pytest.raises(InputError):
        actions.screen_with(lead, there, version)
    copied = registry.copy(lead, version, target)
    actions.screen_with(lead, there, copied)
    run_jobs()
    assert list(queries.flags(there).values_list("note__text", "version")) == [("CHF", copied.pk)]
    assert copied.path != version.path


def test_the_leads_pages_open(screened, lead, project, browser_of):
    client = browser_of(lead)
    assert "In use" in client.get(reverse("screening:overview", args=[project.pk, screened.pk])).text
    assert "Naive Bayes" in client.get(reverse("registry:list", args=[project.pk])).text
    page = client.get(reverse("screening:candidate", args=[project.pk, screened.pk, Candidate.objects.first().pk]))
    assert not page.context["may_decide"] and not Candidate.objects.exclude(claimed_by=None).exists()
