"""A large project's coding pages show kept counts, and never to someone from whom a patient is hidden."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from coding.counts import CODING_COUNTS, counts_of
from coding.models import HandOff
from tests.coding.edits import accept
from tests.support import run_jobs
from webapp.notes.counts import actions, showing
from webapp.notes.models import Blind

PAGES = ["overview", "dashboard", "hand_offs"]


@pytest.fixture(autouse=True)
def large(monkeypatch, desk):
    monkeypatch.setattr(showing, "MOST_NOTES_COUNTED_FOR_A_PAGE", 0)
    monkeypatch.setattr(actions, "_REST_BETWEEN_COUNTS", 0)
    desk.finish(accept("I50.22"))
    run_jobs()


@pytest.fixture
def opened(lead, browser_of, project):
    client = browser_of(lead)
    return lambda name, **query: client.get(reverse(f"coding:{name}", args=[project.pk]), query)


def finalized_on_each_page(opened):
    names = {"overview": "finalised", "dashboard": "encounters", "hand_offs": "ready"}
    return [opened(page).context[name] for page, name in names.items()]


def test_kept_counts_are_the_same_as_new_ones_and_read_no_decision(project, opened):
    for kind in CODING_COUNTS.kinds:
        counted = counts_of(project).counts_to_show(kind)
        assert counted.kept and repr(counted.counts) == repr(kind.of(project))
    with CaptureQueriesContext(connection) as queries:
        assert all("Nothing has changed since." in opened(name).text for name in PAGES)
    assert not any("coding_codedecision" in query["sql"] for query in queries)


def test_the_pages_catch_up_with_a_reopening_and_a_filter_counts_afresh(opened, desk):
    assert finalized_on_each_page(opened) == [1, 1, 1]
    desk.open()
    desk.post("reopen", reason="A typo")
    assert finalized_on_each_page(opened) == [1, 1, 1] and "being counted again" in opened("dashboard").text
    assert opened("dashboard", since="2020-01-01").context["encounters"] == 0
    run_jobs()
    assert finalized_on_each_page(opened) == [0, 0, 0]


def test_a_hand_off_can_be_prepared_before_the_counts_have_caught_up(opened, desk, lead, browser_of, project):
    desk.open()
    desk.post("reopen", reason="A typo")
    opened("hand_offs")
    desk.finish()
    page = opened("hand_offs")
    assert page.context["ready"] == 0 and "Prepare the hand-off" in page.text
    browser_of(lead).post(reverse("coding:hand_offs", args=[project.pk]))
    assert HandOff.objects.get().claims.count() == 1


def test_a_lead_who_is_rating_gets_counts_without_those_patients(opened, desk, lead):
    assert finalized_on_each_page(opened) == [1, 1, 1]
    Blind.objects.create(user=lead, note=desk.chart.notes.get(), reason="round:1")
    assert finalized_on_each_page(opened) == [0, 0, 0]
