"""A page, or a program, that saves after someone else has changed what it showed."""

from uuid import uuid4

import pytest
from django.urls import reverse

from coding import queries
from coding.actions import suggesting
from coding.actions.charts import store_suggestions
from coding.models import Chart, Finalisation, Step
from coding.quotes import quote_typed_words
from ml.corpus.notes import NoteRecord, WithdrawnNote
from tests.coding.conftest import is_saved
from tests.coding.edits import (
    accept,
    reject,
    swap,
    withdraw,
)
from tests.support import run_jobs
from webapp.accounts import tokens
from webapp.notes.actions import storing, undoing
from webapp.notes.actions.importing import import_now
from webapp.notes.models import Import
from webapp.registry import actions as registry
from webapp.review import actions as questions
from webapp.review.models import Question

READY = (accept("I50.22", "Y"), reject("R50.9"))
# What an import can do to the note that holds the evidence.
CHANGES = {
    "withdrawn": WithdrawnNote("a"),
    "amended": NoteRecord("a", "P-E", "E", "Dictated on the wrong chart."),
    "moved": NoteRecord("a", "P-F", "F", "Chronic systolic heart failure."),
}


def refusal(reply):
    assert reply.status_code == 409, reply.text
    return reply.text


@pytest.fixture
def desk_with_two_notes(desk, visit):
    visit("Seen today.", "b")
    desk.open()
    desk.does(*READY)
    return desk


def test_a_coder_who_lost_the_claim_is_told_whose_codes_stand(desk, desk_at, visit, member):
    desk.does(*READY)
    desk_at(visit("Seen today.", "b", "F"))
    colleague = member("coder")
    other = desk_at(desk.chart, colleague)
    assert f"{colleague} is working on this now" in refusal(desk.finalise())
    other.finish(swap("I50.22", "I50.9"))
    assert f"was finalized by {colleague} at" in refusal(desk.finalise())
    assert Finalisation.objects.get().created_by == colleague


@pytest.mark.parametrize(
    ("name", "sent"),
    [("edit", reject("R50.9")), ("hold", {"question": "Acute?"}), ("finalise", {})],
)
def test_an_older_tab_is_told_what_changed_and_saves_nothing(desk, desk_at, member, name, sent):
    member("physician")
    desk.does(*READY)
    desk_at(desk.chart).does(swap("I50.22", "I50.9"))
    said = refusal(desk.post(name, **sent))
    assert "changed by you on another page at" in said and "Swapped I50.22 for I50.9" in said
    assert Step.objects.last().action == "swap"


def test_an_older_tab_cannot_reopen(desk, desk_at):
    desk.finish(*READY)
    desk.open()
    newer = desk_at(desk.chart)
    newer.post("reopen", reason="It was acute")
    assert "was reopened by you on another page" in refusal(desk.post("reopen", reason="A typo"))
    newer.finish(swap("I50.22", "I50.21"))
    assert "Swapped I50.22 for I50.21" in refusal(desk.post("reopen", reason="A typo"))
    assert desk.now.chart.status == "finalised"


def test_a_question_that_was_answered_meanwhile_is_not_withdrawn(desk, member):
    physician = member("physician")
    desk.post("hold", question="Acute?")
    assert "was put on hold by you" in refusal(desk.post("hold", question="Chronic?"))
    question = Question.objects.get()
    questions.answer(physician, question, "No.")
    assert f"answered by {physician}" in refusal(desk.tries(withdraw(question.pk)))
    assert desk.now.chart.status == "answered"


def test_a_repeat_that_comes_late_does_nothing_again(desk, member):
    member("physician")
    desk.does(*READY)
    held, finalised, reopened = ({"save_id": uuid4().hex} for _ in range(3))
    desk.post("hold", question="Acute?", **held)
    desk.does(withdraw(Question.objects.get().pk))
    desk.finalise(**finalised)
    desk.post("reopen", reason="A typo", **reopened)
    assert is_saved(desk.post("hold", question="Acute?", **held)) and is_saved(desk.finalise(**finalised))
    assert desk.now.chart.status == "started"
    desk.finalise()
    assert desk.post("reopen", reason="A typo", **reopened).status_code == 302
    assert desk.now.chart.status == "finalised"


@pytest.mark.parametrize("change", CHANGES)
def test_a_note_that_changes_before_finalising_must_be_seen_first(desk_with_two_notes, lead, project, change):
    desk = desk_with_two_notes
    import_now(lead, project, [CHANGES[change]], is_confirmed=True)
    assert "An import has" in refusal(desk.finalise()) and "An import has" in refusal(desk.tries(reject("I50.22")))
    assert "The evidence for I50.22 is no longer in the notes" in desk.open().text
    assert desk.finalise().status_code == 302
    run_jobs()
    assert desk.now.chart.status == "finalised", "The listing job must not send back what the coder has read."


@pytest.mark.parametrize("change", CHANGES)
def test_a_note_that_changes_after_finalising_sends_it_back_at_once(desk_with_two_notes, lead, project, change):
    desk = desk_with_two_notes
    # A long import may have begun before the coder finalised.
    source = Import.objects.create(project=project, title="Under way", created_by=lead, is_confirmed=True)
    assert desk.finalise().status_code == 302
    storing.store_batch(source, [CHANGES[change]])
    assert desk.now.chart.status == "changed" and not queries.finalised(lead, project).exists()


def test_a_withdrawn_note_that_comes_back_unread_sends_the_encounter_back(desk_with_two_notes, lead, project):
    desk = desk_with_two_notes
    source = import_now(lead, project, [WithdrawnNote("b")])
    desk.finish()
    undoing.start_undoing(lead, source)
    run_jobs()
    assert desk.now.chart.status == "changed"


def test_suggestions_from_a_note_that_was_withdrawn_while_it_was_read_are_dropped(chart, visit, version, lead, project):
    being_read = visit("Seen today.", "b")
    import_now(lead, project, [CHANGES["withdrawn"]])
    store_suggestions(version, being_read, [])
    assert Chart.objects.get().is_pending


def test_a_program_is_refused_after_a_withdrawal_if_it_says_what_it_saw(desk_with_two_notes, coder, lead, project):
    client = desk_with_two_notes.client
    url = f"/api/v1/projects/{project.pk}/encounters/{desk_with_two_notes.chart.pk}"
    headers = {"Authorization": f"Bearer {tokens.create(coder, 'A test', 1)}"}

    def seen():
        sheet = client.get(f"{url}/sheet/", headers=headers).json()
        return {name: sheet[name] for name in ("newest_note_seen", "sheet_seen")}

    def post(name, **sent):
        return client.post(f"{url}/{name}/", sent, "application/json", headers=headers).status_code

    before = seen()
    import_now(lead, project, [CHANGES["withdrawn"]])
    assert post("principal", code="I50.22", sheet_seen=before["sheet_seen"]) == post("finalise", **before) == 422
    after = seen()
    assert post("finalise", **after | {"newest_note_seen": 0}) == 422
    assert post("finalise", **after) == post("finalise", **after) == 200 and Finalisation.objects.count() == 1
    assert post("reopen", reason="A typo", sheet_seen=before["sheet_seen"]) == 422
    assert post("reopen", reason="A typo") == post("principal", code="I50.22") == 200


def test_a_change_of_model_is_shown_first_and_each_model_is_credited_with_its_own(desk, lead, project, browser_of):
    desk.does(*READY)
    first = desk.chart.version
    second = registry.register(
        lead, project, "second", kind="coding", name="Second", trained_on="", settings={}, figures={}
    )
    suggesting.suggest_with(lead, project, second)
    evidence = [quote_typed_words("Hypertensive heart disease", list(desk.chart.notes))]
    row = {"system": "ICD10CM", "code": "I11.0", "probability": 0.5, "suggested": True, "related": []}
    store_suggestions(second, Chart.objects.get(), [row | {"evidence": evidence}])
    said = refusal(desk.finalise())
    assert f"now come from {second}" in said and "I11.0" not in said
    assert "model has changed" in refusal(desk.tries(accept("E11.9")))
    desk.finish()
    client = browser_of(lead)

    def credited(version):
        shown = client.get(reverse("coding:dashboard", args=[project.pk]), {"version": version.pk}).context
        return shown["encounters"], shown["accepted"], [each["code"] for each in shown["rejected"]]

    assert credited(first) == (1, 1, ["R50.9"]) and credited(second) == (1, 0, ["I11.0"])


def test_first_suggestions_that_came_unseen_stop_finalising_but_not_editing(chart, visit, desk_at, suggest):
    desk = desk_at(visit(note_id="b", encounter_id="F"))
    desk.does(accept("I11.0", "Y"))
    suggest(desk.chart, {"R50.9": "fever"})
    assert "New suggestions have come" in refusal(desk.finalise())
    assert 'id="s-ICD10CM:R50.9"' in desk.does(accept("M17.0", "Y")).text
