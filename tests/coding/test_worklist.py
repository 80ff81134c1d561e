import html
import re

import pytest
from django.db import connection, transaction
from django.urls import reverse

from coding import queries
from coding.actions.suggesting import resume
from coding.models import Chart
from tests.coding.edits import (
    accept,
    reject,
    set_date,
    set_poa,
    set_setting,
    swap,
)
from tests.releases import install_part
from tests.support import at_once, run_jobs
from webapp.audit.models import Entry
from webapp.portal.under_way import work_under_way


def listed(client, project, **filters):
    page = client.get(reverse("coding:worklist", args=[project.pk]), filters)
    return [str(chart.encounter) for chart, _ in page.context["rows"]]


def next_for(client, project):
    return str(client.get(reverse("coding:next", args=[project.pk]), follow=True).context["chart"].encounter)


def test_the_oldest_comes_first_and_no_two_coders_get_the_same(visit, project, member, browser_of):
    for name, date in [("Undated", None), ("June", "2026-06-01"), ("May", "2026-05-01")]:
        visit(note_id=name, encounter_id=name, date=date)
    first, second = browser_of(member("coder")), browser_of(member("coder"))
    assert listed(first, project) == ["May", "June", "Undated"]
    assert [next_for(client, project) for client in (first, second, first)] == ["May", "June", "May"]
    assert listed(second, project, state="mine") == ["June"]


def test_filters_narrow_the_list_and_then_the_queue(visit, project, coder, browser_of):
    visit(service="Renal")
    visit(note_id="b", encounter_id="F", date="2026-06-01", service="Cardiology", setting="outpatient")
    client = browser_of(coder)
    for filters in [
        {"service": "Cardiology"},
        {"setting": "outpatient"},
        {"first": "2026-05-02"},
        {"identifier": "P-F"},
    ]:
        assert listed(client, project, **filters) == ["F"]
    assert listed(client, project, setting="inpatient") == ["E"]
    client.post(reverse("coding:worklist", args=[project.pk]) + "?service=Cardiology")
    assert next_for(client, project) == "F" and listed(client, project, page=1) == ["F"]


def test_the_list_follows_a_coders_corrections(desk, project):
    desk.does(set_setting("outpatient"))
    desk.does(set_date("2026-07-04"))
    assert listed(desk.client, project, setting="outpatient", first="2026-07-04") == ["E"]
    desk.undo()
    desk.undo()
    assert listed(desk.client, project, setting="inpatient", last="2026-05-01") == ["E"]


def test_an_encounter_whose_codes_are_imported_leaves_the_queue(chart, coder, project, add_notes):
    add_notes(None, [{"encounter_id": "E", "code": "J45"}])
    assert not queries.queue(coder, project).exists()


def test_coding_by_hand_works_with_a_paused_model_a_slow_one_or_a_broken_one(visit, desk_at, lead, project, version):
    install_part("I50")
    desk = desk_at(visit())
    assert "The lead has paused suggestions" in desk.does(accept("I50.22")).text
    resume(lead, project)
    assert "are on their way" in desk.does(swap("I50.22", "I50.23")).text
    run_jobs()
    assert "The model did not read this" in desk.open().text
    desk.finish()
    assert desk.chart.finalisation.decisions.get().code == "I50.23"


def test_an_encounter_that_a_coder_has_begun_stays_when_its_codes_are_imported(desk, coder, project, add_notes, visit):
    def state():
        assert listed(desk.client, project, state="all") == ["E"]
        return [chart.status for chart in queries.queue(coder, project)]

    desk.does(accept("I50.22"))
    add_notes(None, [{"encounter_id": "E", "code": "J45"}])
    assert state() == ["started"]
    desk.finish()
    desk.post("reopen", reason="A typo")
    assert state() == ["started"]
    desk.finish()
    visit("Seen again.", "b")
    assert state() == ["changed"] and queries.pending_charts(project.pk).exists()


@pytest.mark.parametrize("way_out", ["my work", "show all"])
def test_the_queues_filter_does_not_outlive_a_request_for_everything(visit, project, coder, browser_of, way_out):
    visit(service="Renal")
    client = browser_of(coder)
    worklist = reverse("coding:worklist", args=[project.pk])
    assert "None matches your filters" in client.post(f"{worklist}?first=2026-06-01", follow=True).text
    if way_out == "my work":
        [work] = queries.work_for_home_page(coder, project)
        client.get(work.url)
    else:
        link = re.search(r'href="([^"]+)">Show all, with no filter', client.get(worklist).text)[1]
        client.get(worklist + html.unescape(link))
    assert next_for(client, project) == "E" and listed(client, project) == ["E"]


def test_two_coders_who_both_skip_land_apart(visit, project, member, browser_of):
    def skip(client, page):
        link = re.search(r'href="([^"]+)"[^>]*>Skip <kbd>', page.text)[1]
        return client.get(link, follow=True)

    for name, date in [("A", "2026-05-01"), ("B", "2026-05-01"), ("C", "2026-06-01"), ("D", None)]:
        visit(note_id=name, encounter_id=name, date=date)
    clients = [browser_of(member("coder")) for _ in range(2)]
    pages = [client.get(reverse("coding:next", args=[project.pk]), follow=True) for client in clients]
    for expected in (["C", "D"], ["A", "B"]):
        pages = [skip(client, page) for client, page in zip(clients, pages, strict=True)]
        assert [str(page.context["chart"].encounter) for page in pages] == expected
        assert all(page.context["may_edit"] for page in pages)


def test_the_count_to_code_is_that_of_the_list_that_it_opens(desk, visit, lead, project, member, browser_of):
    member("physician")
    visit(note_id="b", encounter_id="F")
    desk.post("hold", question="Acute?")
    client = browser_of(lead)
    overview = client.get(reverse("coding:overview", args=[project.pk])).context
    assert overview["waiting"] == len(listed(client, project, state="")) == 1 and overview["held"] == 1
    [work] = work_under_way(lead, project)
    assert work.count_waiting == len(client.get(work.url).context["rows"]) == 1


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite locks no rows")
@pytest.mark.django_db(transaction=True)
def test_opening_a_chart_waits_for_no_other_that_a_worker_has_locked(visit, desk_at):
    earlier = desk_at(visit())
    later = visit(note_id="b", encounter_id="F")

    def open_the_later(_):
        with connection.cursor() as cursor:
            cursor.execute("SET lock_timeout = '2s'")
        return earlier.client.get(later.get_absolute_url())

    with transaction.atomic():
        Chart.objects.select_for_update().get(pk=earlier.chart.pk)
        [page] = at_once(open_the_later, [None])
    assert page.context["may_edit"]


def test_finalizing_answers_with_the_next_encounter_claimed_timed_and_audited(desk, visit, coder):
    following = visit(text="Essential hypertension.", note_id="b", encounter_id="F", date="2026-05-02")
    desk.does(accept("I50.22"), reject("R50.9"), set_poa("I50.22", "Y"))
    reply = desk.finalise()
    following.refresh_from_db()
    assert reply.headers["HX-Push-Url"] == following.get_absolute_url()
    assert "Finalized E." in reply.text and "Essential hypertension." in reply.text
    assert following.claimed_by == coder and following.touched_at
    last_entries = list(Entry.objects.order_by("pk").values_list("action", "subject_id"))[-2:]
    assert last_entries == [("work.claim", following.pk), ("note.read", following.notes.get().pk)]
