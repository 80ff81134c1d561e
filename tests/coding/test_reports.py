import csv
import io
import json
from datetime import timedelta

import pytest
from django.db.models import F, Sum
from django.urls import reverse

from coding.models import Chart, Step
from tests.coding.edits import (
    accept,
    reject,
    set_setting,
)
from webapp.audit.models import Entry


@pytest.fixture
def finalised(desk, desk_at, visit, suggest):
    desk.does(accept("I11.0", "N"), words="hypertensive heart disease")
    desk.finish(accept("I50.22"))
    other = visit("=1+1 fever", "b", "F")
    suggest(other, {"R50.9": "fever"})
    second = desk_at(other)
    second.does(accept("R50.9"), note=other.newest_note, start=0, end=4)
    second.finish(set_setting("outpatient"))


def test_a_code_is_not_counted_as_caught_where_no_model_read_the_encounter(
    finalised, desk_at, visit, lead, project, browser_of
):
    unread = visit("Hypertensive heart disease.", "c", "G")
    Chart.objects.filter(pk=unread.pk).update(version=None, is_pending=False)
    unread.suggestions.all().delete()
    desk = desk_at(unread)
    desk.does(accept("I11.0", "Y"), words="Hypertensive heart disease")
    desk.finish(accept("I50.22", "Y"))
    shown = browser_of(lead).get(reverse("coding:dashboard", args=[project.pk])).context
    assert shown["encounters"] == 3
    assert [(row["code"], row["count"], row["total"]) for row in shown["missed"]] == [("I11.0", 1, 1)]


def test_the_dashboard(finalised, lead, coder, project, browser_of):
    client = browser_of(lead)
    shown = client.get(reverse("coding:dashboard", args=[project.pk])).context
    assert [shown[name] for name in ("encounters", "assigned", "suggested", "accepted")] == [2, 3, 3, 2]
    assert [(band.low, band.accepted, band.shown) for band in shown["bands"]] == [
        (70, 0, 1),
        (80, 0, 1),
        (90, 2, 2),
    ]
    assert [(row["code"], row["count"], row["total"]) for row in shown["missed"]] == [("I11.0", 1, 1)]
    assert [(row["code"], row["count"], row["total"]) for row in shown["rejected"]] == [("R50.9", 1, 2)]
    assert [(row.name, row.encounters) for row in shown["coders"]] == [(str(coder), 2)]
    filters = {"state": "finalised", "outcome": "rejected", "code": "R50.9"}
    [(_, codes)] = client.get(reverse("coding:worklist", args=[project.pk]), filters).context["rows"]
    assert codes == ["I11.0", "I50.22"]


@pytest.mark.parametrize(("since", "count"), [("2020-01-01", 2), ("2299-01-01", 0)])
def test_the_dashboards_filters_go_with_its_links(finalised, lead, project, browser_of, since, count):
    client = browser_of(lead)
    shown = client.get(reverse("coding:dashboard", args=[project.pk]), {"since": since}).context
    listed = client.get(f"{reverse('coding:worklist', args=[project.pk])}?{shown['finalised_query']}").context
    assert shown["encounters"] == len(listed["rows"]) == count


def test_time_counts_only_while_the_encounter_is_open_and_long_gaps_are_capped(desk, desk_at, visit):
    def minutes_after(minutes):
        Chart.objects.update(touched_at=F("touched_at") - timedelta(minutes=minutes))

    def counted():
        return round(Step.objects.aggregate(total=Sum("seconds"))["total"] / 60)

    minutes_after(3)
    desk.open()
    desk.does(accept("I50.22"))
    assert counted() == 3
    desk_at(visit(note_id="b", encounter_id="F"))
    minutes_after(5)
    desk.client.get(reverse("coding:next", args=[desk.chart.project_id]), follow=True)
    desk.does(reject("R50.9"))
    assert counted() == 3
    minutes_after(25)
    desk.does(accept("I11.0"))
    assert counted() == 13


def test_the_export(finalised, lead, coder, project, browser_of):
    def rows(**asked):
        reply = browser_of(lead).get(reverse("portal:export", args=[project.pk, "final-codes", "csv"]), asked)
        return list(csv.DictReader(io.StringIO(reply.getvalue().decode("utf-8-sig"))))

    def spans(*each):
        return json.dumps([dict(zip(("note_id", "start", "end"), span, strict=True)) for span in each])

    columns = ["encounter_id", "order", "code", "principal", "present_on_admission", "evidence", "probability"]
    assert [[row[name] for name in columns] for row in rows()] == [
        ["E", "1", "I11.0", "True", "N", spans(("a", 2, 28)), ""],
        ["E", "2", "I50.22", "False", "Y", spans(("a", 34, 64)), "0.95"],
        ["F", "1", "R50.9", "True", "", spans(("b", 0, 4), ("b", 5, 10)), "0.95"],
    ]
    assert {(row["coder"], row["model_number"], row.get("evidence_text")) for row in rows()} == {
        (str(coder), "2", None)
    }
    assert rows(text="on")[2]["evidence_text"] == '["=1+1", "fever"]'
    assert Entry.objects.filter(action="export.final-codes.with_text").count() == 1
