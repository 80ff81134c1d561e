import csv
import html
import io
import json
import re
from importlib import import_module
from itertools import cycle

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.urls import reverse

from annotation.gold import results
from annotation.gold.actions import adjudication, gold_sets, rating, rounds
from annotation.gold.models import GoldSet, Rating, Round, Ruling
from annotation.studies import actions as studies
from annotation.studies.definitions import Definition
from ml.errors import InputError
from ml.evaluation.sampling import SampleDesign
from tests.annotation.gold.pages import TABLE, downloaded, sample
from tests.support import as_drawn, run_jobs
from webapp.portal import erasure


def sets(round):
    figures = results.compute_figures(round, results.rated_notes(round))
    return [tuple(figures[name].values()) for name in results.SET_TITLES]


def test_rulings_add_to_the_complete_set_and_leave_the_ratings(closed, judge, browser_of, url):
    assert sets(closed) == [(1, 2), (2, 3), (1, 2)]
    client = browser_of(judge)
    assert "Adjudicate" in client.get("/").text
    page = client.get(url("next_disputed", closed), follow=True)
    assert [f"comment by {rater}" in page.text for rater in closed.raters.all()] == [True] * 3
    for label in ("negative", "negative", "positive", "neither"):
        rule = url("rule", closed, page.context["rated"].sampled)
        assert client.post(rule, {"label": label, "reason": " "}).status_code == 422
        for _ in range(2):
            page = client.post(rule, {"label": label, "reason": "Because"}, follow=True)
    assert "Every note has its ruling" in page.text
    assert sets(closed) == [(1, 2), (2, 3), (2, 4)]
    assert (Ruling.objects.count(), Rating.objects.count()) == (4, 21)


def test_only_the_named_physician_rules_and_only_on_a_dispute(closed, judge, physicians, browser_of, url):
    with pytest.raises(PermissionDenied):
        adjudication.rule(physicians[0], sample(closed)[3], "positive", "Because")
    assert browser_of(physicians[0]).get(url("compare", closed, sample(closed)[3])).status_code == 403
    with pytest.raises(InputError, match="outside the complete set"):
        adjudication.rule(judge, sample(closed)[0], "negative", "Because")


def test_every_count_opens_onto_that_many_notes(closed, judge, lead, browser_of, url):
    adjudication.rule(judge, sample(closed)[3], "positive", "Because")
    gold_set = gold_sets.freeze(lead, closed)
    adjudication.rule(judge, sample(closed)[4], "positive", "After the freeze")
    client = browser_of(lead)
    for page in (url("round", closed), url("gold_set", gold_set)):
        links = re.findall(r'href="([^"]*/notes/\?[^"]*)">(?:\d+% \()?(\d+)', client.get(page).text)
        assert len(links) > 40
        for link, count in set(links):
            assert client.get(html.unescape(link)).context["page"].paginator.count == int(count), link
    assert client.get(url("round_notes", closed) + "?rater=banana").status_code == 404


def test_a_gold_set_never_changes_and_a_new_ruling_makes_the_next(closed, judge, lead, browser_of, url, export_url):
    client = browser_of(lead)
    for _ in range(2):
        client.post(url("freeze", closed))
    first = GoldSet.objects.get()
    before = downloaded(client, export_url(first, "jsonl"))
    adjudication.rule(judge, sample(closed)[3], "positive", "=Because")
    second = gold_sets.freeze(lead, closed)
    assert (first.number, second.number) == (1, 2)
    assert downloaded(client, export_url(first, "jsonl")) == before

    rows = [json.loads(line) for line in downloaded(client, export_url(second, "jsonl")).splitlines()]
    assert [row["adjudicated"] for row in rows] == ["positive", "negative", "negative", "positive", "", "", ""]
    assert [row["ratings"] for row in rows] == list(map(sorted, TABLE))
    assert sum(row["weight"] for row in rows) == pytest.approx(25)
    assert "Seen today" not in before
    table = list(csv.DictReader(io.StringIO(downloaded(client, export_url(second, "csv")))))
    assert (table[3]["note_id"], table[3]["ruling_reason"]) == (rows[3]["note_id"], "'=Because")


def test_the_methods_paragraph_is_filled_from_the_draw(closed, judge, lead):
    adjudication.rule(judge, sample(closed)[3], "positive", "Because")
    gold_set = gold_sets.freeze(lead, closed)
    for fact in [
        "the study “Heart failure”",
        "Of 30 notes, 10 had one of the codes, 10 had one of the terms (5 had both) and 15 had neither",
        "(seed 1) we took 3 with a code and 4 with neither",
        "needed 3 physicians",
        "the terms not highlighted",
        "version 1 of the written instructions",
        "On positive, negative and neither, all raters agreed on 4 of 7 notes (57%)",
        "held for 3 notes (1 positive)",
        "held for 5 notes (2 positive)",
        "1 of the 4 notes outside the complete set",
        "adjudicated set of 4 notes (2 positive)",
        f"Fleiss’ kappa was {gold_set.figures['five_point']['fleiss_kappa']['value']:.2f},",
    ]:
        assert fact in gold_set.methods


def test_the_paragraph_claims_no_more_than_happened(closed, judge, lead, physicians, draw, rate_all):
    adjudication.rule(judge, sample(closed)[3], "neither", "Because")
    adjudication.name_adjudicator(lead, closed, physicians[0])
    adjudication.rule(physicians[0], sample(closed)[4], "positive", "Because")
    methods = gold_sets.freeze(lead, closed).methods
    assert "2 physicians, of whom 1 had also rated" in methods and "1 could not be decided" in methods

    again = draw(raters=physicians[:1], each=1)
    rate_all(again, TABLE)
    rounds.close(lead, again)
    methods = gold_sets.freeze(lead, again).methods
    assert "7 notes had been rated before" in methods


@pytest.mark.parametrize(
    ("rater_count", "who"), [(1, "One physician rated the notes. The rater followed"), (2, "one of 2 physicians")]
)
def test_a_round_with_one_rater_for_each_note_speaks_of_no_agreement(
    draw, lead, physicians, browser_of, url, rater_count, who
):
    round = draw(design=(0, 0, 4), raters=physicians[:rater_count], each=1)
    for rater, value in zip(cycle(round.raters.all()), [1, 3, 5, 5]):
        rating.rate(rater, rating.next_seat(rater).pk, value)
    rounds.close(lead, round)
    adjudication.name_adjudicator(lead, round, physicians[2])
    [unsure] = [note.sampled for note in results.rated_notes(round) if note.takes_ruling]
    assert "This note was rated Indeterminate" in browser_of(physicians[2]).get(url("compare", round, unsure)).text
    adjudication.rule(physicians[2], unsure, "positive", "Because")
    page = browser_of(lead).get(gold_sets.freeze(lead, round).get_absolute_url()).text
    assert who in page
    assert "ruled on the 1 note rated indeterminate" in page and "adjudicated set of 4 notes (2 positive)" in page
    assert "By the rating alone" in page and "Each note has one rater, so agreement is not measured." in page
    assert not re.search("dispute|overlap|Everyone|kappa|Complete|complete set", page.partition("<main")[2])


def test_an_export_says_which_notes_were_amended_since(closed, lead, add_notes, browser_of, url, export_url):
    add_notes([{"note_id": sample(closed)[0].note.identifier, "text": "Other text"}])
    lines = downloaded(browser_of(lead), export_url(gold_sets.freeze(lead, closed), "jsonl")).splitlines()
    assert [json.loads(line)["is_current"] for line in lines] == [False] + [True] * 6


def test_a_stray_extra_rating_is_asked_about(notes, study, lead, browser_of, url):
    table = b"id,note,rater,rating\n1,n1,a,1\n2,n1,b,1\n3,n1,c,1\n4,n2,a,1\n5,n2,b,1\n6,n3,a,5\n7,n3,b,5\n"

    def send(**more):
        return browser_of(lead).post(
            url("import", study), {"file": SimpleUploadedFile("r.csv", table), **more}, follow=True
        )

    assert "Only 1 of the 3 notes have 3 ratings" in send().text
    assert send(raters_per_note=2).context["figures"]["complete"] == {"positive": 2, "negative": 1}


def test_an_open_or_unrated_round_cannot_be_frozen(round, lead):
    with pytest.raises(InputError, match="Close the round"):
        gold_sets.freeze(lead, round)
    rounds.close(lead, round)
    with pytest.raises(InputError, match="nothing to freeze"):
        gold_sets.freeze(lead, round)


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_exported_ratings_import_as_a_round_with_the_same_figures(
    closed, study, lead, browser_of, url, export_url, format
):
    client = browser_of(lead)
    upload = SimpleUploadedFile(f"r.{format}", downloaded(client, export_url(closed, format)).encode())
    page = client.post(url("import", study), {"file": upload}, follow=True)
    assert page.context["round"].kind == "imported"
    assert page.context["figures"] == client.get(url("round", closed)).context["figures"]
    report = client.post(url("freeze", page.context["round"]), follow=True).text
    assert "imported from a table" in report and "drew at random" not in report


def test_a_rating_of_an_absent_note_imports_nothing(notes, study, lead, browser_of, url):
    upload = SimpleUploadedFile("r.csv", b"note_id,rater,rating\nn1,a,1\nn99,a,1\n")
    assert "r.csv, row 3: no note in this project" in browser_of(lead).post(url("import", study), {"file": upload}).text
    assert not Round.objects.exists()


def test_every_listing_names_the_study_and_the_number_that_the_pages_show(
    closed, lead, physicians, project, rate_all, browser_of
):
    gold_sets.freeze(lead, closed)
    gout = studies.create(lead, project, Definition("Gout", ["gout"], [], ""))
    round = rounds.start(lead, gout, physicians, SampleDesign(0, 0, 1), 3)
    run_jobs()
    rate_all(round, [[1, 1, 1]])
    rounds.close(lead, round)
    gold_set = gold_sets.freeze(lead, round)
    for name, expected in {
        "rounds": {"id": round.pk, "number": 1},
        "ratings": {"round": round.pk, "round_number": 1},
        "gold-sets": {"id": gold_set.pk, "number": 1, "round_number": 1},
        "gold-labels": {"gold_set": gold_set.pk, "gold_set_number": 1, "round_number": 1},
    }.items():
        lines = downloaded(browser_of(lead), reverse("portal:export", args=[project.pk, name, "jsonl"])).splitlines()
        assert json.loads(lines[-1]).items() >= (expected | {"study": gout.pk, "condition": "Gout"}).items()


def test_an_erased_note_is_not_counted_as_drawn_twice(closed, lead, administrator, browser_of, url):
    erasure.erase_patient(administrator, sample(closed)[0].note.patient)
    methods = gold_sets.freeze(lead, closed).methods
    assert "The sample held 7 notes. Erasing patients later removed 1 note, which left 6." in methods
    page = browser_of(lead).get(url("round", closed)).text
    assert "removed 1 note from the sample" in page and "came up both" not in page


def test_a_note_that_all_rated_indeterminate_is_not_in_dispute(closed, lead, browser_of, url):
    client = browser_of(lead)

    def listed(show):
        return {note.sampled for note in client.get(url("round_notes", closed), {"show": show}).context["page"]}

    disputed = listed("disputed")
    agreed = listed("same_rating") | listed("same_side")
    assert (len(disputed), len(agreed)) == (3, 4) and disputed.isdisjoint(agreed)
    assert listed("all_indeterminate") == {sample(closed)[6]} < listed("awaiting_ruling")
    gold_set = gold_sets.freeze(lead, closed)
    assert 'show=disputed">3</a> of those are in dispute' in client.get(url("gold_set", gold_set)).text
    assert "Every rater found 1 note indeterminate" in gold_set.methods


def test_upgrading_fills_in_what_earlier_rounds_lack(closed, lead, administrator):
    gold_set = gold_sets.freeze(lead, closed)
    erasure.erase_patient(administrator, sample(closed)[0].note.patient)
    Round.objects.update(first_size=0)
    GoldSet.objects.update(figures={"disputed": 4})
    import_module("annotation.gold.migrations.0003_earlier_rounds").fill_in(apps, connection.schema_editor())
    gold_set.refresh_from_db()
    assert (Round.objects.get().first_size, gold_set.figures) == (7, {"disputed": 4, "all_indeterminate": 1})


def test_a_form_of_ratings_sent_twice_makes_one_round(notes, study, lead, browser_of, url):
    client = browser_of(lead)
    drawn = as_drawn(client.get(url("import", study)))
    for _ in range(2):
        upload = SimpleUploadedFile("r.csv", b"note_id,rater,rating\nn1,a,1\n")
        client.post(url("import", study), drawn | {"file": upload})
    assert Round.objects.count() == 1


def test_the_lead_is_told_when_a_round_is_ready_to_close(round, rate_all, lead, browser_of):
    def is_told():
        return "All the ratings are in" in browser_of(lead).get(round.get_absolute_url()).text

    assert not is_told()
    rate_all(round, TABLE)
    assert is_told()
    rounds.close(lead, round)
    assert not is_told()
