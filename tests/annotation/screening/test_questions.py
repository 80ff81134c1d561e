from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from annotation.gold.actions import rounds
from annotation.screening import queries
from ml.errors import InputError
from ml.evaluation.sampling import SampleDesign
from tests.support import run_jobs
from webapp.notes.actions.blinds import add_blinds
from webapp.review import actions
from webapp.review import queries as questions
from webapp.review.models import Question

pytestmark = pytest.mark.quick


@pytest.fixture
def physician(member):
    return member("physician")


@pytest.fixture
def asked(physician, patients, decide):
    patients(A="Possible CHF", B="CHF and more CHF")
    return decide("A", "asked", reason="Is <i>this</i> active?").question


def test_an_answer_returns_the_patient_to_the_asker(asked, study, project, nurse, physician, member, browser_of, url):
    other, client = member("abstractor"), browser_of(physician)
    assert [str(each.patient) for each in queries.queue(nurse, study)] == ["B"]
    assert "question to answer" in client.get("/").text
    page = client.get(reverse("review:next_question", args=[project.pk]), follow=True)
    assert "Is &lt;i&gt;this&lt;/i&gt; active?" in page.text and 'data-label="hypothetical"' in page.text
    answer = reverse("review:answer", args=[project.pk, asked.pk])
    assert [client.post(answer, {"answer": text}).status_code for text in (" ", "Yes.", "Yes.", "No.")] == [
        422,
        302,
        302,
        422,
    ]
    assert [[str(each.patient) for each in queries.queue(n, study)] for n in (nurse, other)] == [["A", "B"], ["B"]]
    Question.objects.update(answered_at=timezone.now() - timedelta(hours=25))
    assert len(queries.queue(other, study)) == 2
    assert "answered:</strong> Yes." in browser_of(nurse).get(url("next"), follow=True).text


def test_asking_twice_asks_once_and_deciding_withdraws_it(asked, project, physician, decide, candidate):
    since = candidate("A").waiting_since
    decide("A", "asked", reason="Is <i>this</i> active?")
    assert list(questions.unanswered(physician, project)) == [asked]
    assert decide("A", "not_a_case").waited_since == since
    assert not questions.unanswered(physician, project) and not candidate("A").is_waiting
    with pytest.raises(InputError, match="no longer needs"):
        actions.answer(physician, asked, "Yes.")


def test_new_evidence_does_not_wait_for_the_answer(asked, study, member, patients):
    patients(A="Florid CHF")
    assert {str(each.patient) for each in queries.queue(member("abstractor"), study)} == {"A", "B"}


def test_a_question_needs_words_and_a_physician(patients, decide, member):
    patients(A="CHF")
    with pytest.raises(InputError, match="no physician"):
        decide("A", "asked", reason="Well?")
    member("physician")
    with pytest.raises(InputError, match="Type your question"):
        decide("A", "asked")


def test_a_physician_who_is_rating_the_patient_does_not_get_the_question(asked, project, physician, browser_of):
    add_blinds("round:1", [physician.pk], [asked.notes.get().pk])
    assert not list(questions.waiting(physician, project))
    assert browser_of(physician).get(reverse("review:question", args=[project.pk, asked.pk])).status_code == 404


def test_the_asker_is_told_when_no_physician_can_see_the_question(
    asked, study, lead, physician, nurse, candidate, browser_of
):
    def is_told():
        return "No physician can see it" in browser_of(nurse).get(candidate("A").get_absolute_url()).text

    assert not is_told()
    rounds.start(lead, study, [physician], SampleDesign(0, 9, 9), 1)
    run_jobs()
    assert is_told()
