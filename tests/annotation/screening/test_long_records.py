"""A record with more notes than a page holds, at each of the abstractors' desks."""

import json
import re
from collections import defaultdict
from datetime import date, timedelta
from uuid import uuid4

import lxml.html
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotation.screening import exports
from annotation.screening.actions import audits
from annotation.screening.double import drawing
from annotation.screening.form.extracts import Extractor
from annotation.screening.models import Decision, SecondFinding, SecondSeat, Standing, StoredExtract
from tests.support import run_jobs
from webapp.audit.models import Entry
from webapp.notes.models import Blind, Note
from webapp.portal.erasure import erase_patient


class Screen:
    """A desk's page, which grows as its script would have it grow."""

    def __init__(self, client, address):
        self._client = client
        self._page = lxml.html.fromstring(client.get(address, follow=True).text)
        self.form = defaultdict(list)
        for name, value in self._page.xpath("//form[@class='fill']")[0].form_values():
            self.form[name].append(value)
        self.note_ids = self._ids_in(self._page)
        self._bar = next(iter(self._page.xpath("//*[@id='paging']")), None)

    @staticmethod
    def _ids_in(page):
        return [int(name.removeprefix("note-")) for name in page.xpath("//*[@class='note-text']/@id")]

    @property
    def names(self):
        return [Note.objects.get(pk=note_id).identifier for note_id in self.note_ids]

    @property
    def says(self):
        return " ".join(self._bar.find("p").text_content().split())

    def show_more(self, **asked):
        reply = self._client.post(self._bar.get("data-url"), {"shown": self.note_ids, **asked})
        if reply.status_code == 200:
            parts = lxml.html.fromstring(reply.text)
            self.note_ids += self._ids_in(parts)
            self._bar = parts.get_element_by_id("paging")
            self.form["not_shown"] = parts.xpath("//*[@name='not_shown']/@value")
            for name in ("seen", "flagged"):
                self.form[name].append(parts.get_element_by_id("more-notes").get(f"data-{name}"))
        return reply

    def save(self, outcome, **typed):
        address = self._page.xpath("//form[@class='fill']/@action")[0]
        return self._client.post(address, {**self.form, "outcome": outcome, **typed}, headers={"HX-Request": "true"})


def daily(patient, texts, first=0):
    """Return a note for each text, named for its day."""
    return [
        {
            "note_id": f"{patient}{day}",
            "patient_id": patient,
            "date": str(date(2020, 1, 1) + timedelta(day)),
            "text": text,
        }
        for day, text in enumerate(texts, first)
    ]


def ids_of(*names):
    return [Note.objects.get(identifier=name, is_current=True).pk for name in names]


def notes_read_by(user):
    return sorted(Entry.objects.filter(user_id=user.pk, action="note.read").values_list("subject_id", flat=True))


@pytest.fixture
def open_desk(study, nurse, add_notes, browser_of, url, candidate):
    """Opens a patient whose first note affirms the condition, whose next 44 deny it, and whose last 25 say nothing."""
    add_notes(daily("A", ["Has CHF.", *["No CHF."] * 44, *["Tired."] * 25]))
    client = browser_of(nurse)
    return lambda query="": Screen(client, url("candidate", candidate("A")) + query)


def test_it_opens_on_the_likeliest_notes_and_audits_only_those(open_desk, nurse):
    screen = open_desk()
    assert screen.names == ["A0", *(f"A{day}" for day in range(26, 45))]
    assert screen.says == "25 flagged notes not shown yet. 20 of 70 notes are here."
    assert notes_read_by(nurse) == sorted(screen.note_ids)


def test_the_pages_reach_every_note_once_and_the_flagged_ones_first(open_desk, nurse):
    screen = open_desk()
    screen.show_more()
    assert screen.says == "5 flagged notes not shown yet. 40 of 70 notes are here."
    screen.show_more()
    assert screen.says == "45 of 70 notes are here, with every flagged one."
    screen.show_more(of_others="on")
    assert screen.names[45:] == [f"A{day}" for day in range(50, 70)]
    screen.show_more(of_others="on")
    assert notes_read_by(nurse) == sorted(screen.note_ids) == sorted(Note.objects.values_list("pk", flat=True))

    assert screen.save("not_a_case").status_code == 302
    decision = Decision.objects.get()
    assert (len(decision.rests_on), len(decision.flags_seen), decision.flags_not_shown) == (70, 45, [])


def test_a_note_is_added_by_name_only_if_it_is_the_patients(open_desk, patients, nurse):
    patients(B="Has CHF.")
    screen = open_desk()
    screen.show_more(also=[*ids_of("A3", "A0"), Note.objects.get(patient__identifier="B").pk])
    assert screen.names[20:] == ["A3"] and screen.says.startswith("24 flagged notes not shown yet.")
    assert notes_read_by(nurse) == sorted(screen.note_ids)
    assert screen.show_more(also="x").status_code == 422


def test_someone_who_is_blind_to_the_patient_gets_no_more_notes(open_desk, nurse):
    screen = open_desk()
    Blind.objects.create(user=nurse, note_id=screen.note_ids[0], reason="round:1")
    assert screen.show_more().status_code == 404


def test_a_rejection_without_some_flagged_notes_must_be_meant_and_rests_on_the_rest(open_desk, candidate, add_notes):
    screen = open_desk()
    screen.show_more()
    assert "Some notes have not been shown" in screen.save("not_a_case").text and not Decision.objects.exists()
    screen.save("not_a_case", passes_over="on")
    decision = Decision.objects.get()
    assert decision.rests_on == decision.flags_seen == sorted(screen.note_ids)
    assert sorted(decision.notes.values_list("pk", flat=True)) == sorted(screen.note_ids)
    assert decision.flags_not_shown == sorted(ids_of("A1", "A2", "A3", "A4", "A5"))
    assert candidate("A").standing == Standing.NOT_A_CASE

    # A new flag is on the first page when they come back, though it is among the least likely, and the oldest.
    add_notes(daily("A", ["No CHF."], first=-1))
    assert candidate("A").standing == Standing.WAITING
    screen = open_desk()
    assert screen.names[0] == "A-1" and screen.form["evidence"] == list(map(str, ids_of("A-1")))


def test_the_log_and_the_api_count_the_flagged_notes_that_a_rejection_did_without(
    open_desk, patients, study, lead, listed_by_api
):
    patients(B="Has CHF.")
    open_desk().save("not_a_case", passes_over="on")
    for rows in (map(json.loads, exports.log_lines(lead, study, "jsonl")), listed_by_api("candidates")):
        assert {row["patient_id"]: row["flags_not_shown"] for row in rows} == {"A": 25, "B": None}


def test_a_flag_that_the_page_neither_showed_nor_counted_brings_the_patient_back(open_desk, candidate):
    screen = open_desk()
    screen.form["not_shown"] = screen.form["not_shown"][0].split()[1:]
    screen.save("not_a_case", passes_over="on")
    assert candidate("A").standing == Standing.WAITING


def test_a_question_waits_for_its_answer_and_a_rejection_after_it_must_still_be_meant(open_desk, candidate, member):
    member("physician")
    open_desk().save("asked", reason="Is this heart failure?")
    assert candidate("A").standing == Standing.ASKED and candidate("A").question.notes.count() == 20
    assert open_desk().save("not_a_case").status_code == 422


def test_a_physician_gets_a_questions_notes_in_pages_with_the_most_telling_first(
    open_desk, project, member, decide, browser_of
):
    physician = member("physician")
    address = reverse("review:question", args=[project.pk, decide("A", "asked", reason="Is it?").question_id])
    client = browser_of(physician)
    first = Screen(client, address)
    assert first.names == ["A0", *(f"A{day}" for day in range(26, 45))]
    assert notes_read_by(physician) == sorted(first.note_ids)
    later = [Screen(client, f"{address}?page={number}") for number in (2, 3, 4)]
    assert later[-1].names == [f"A{day}" for day in range(45, 55)]
    assert notes_read_by(physician) == sorted(Note.objects.values_list("pk", flat=True))


def test_a_case_keeps_evidence_from_later_pages_when_it_is_opened_again(open_desk):
    screen = open_desk()
    assert "must be among the notes on the screen" in screen.save("case", evidence=ids_of("A69")).text
    screen.show_more(of_others="on")
    evidence = sorted(screen.note_ids[15:])
    screen.save("case", evidence=evidence)
    assert Decision.objects.get().rests_on == evidence and len(evidence) == 25
    assert sorted(map(int, open_desk().form["evidence"])) == evidence
    assert "A2" in open_desk(f"?also={ids_of('A2')[0]}").names


def test_a_second_abstractor_gets_the_same_pages_and_stays_blind(open_desk, study, lead, member, browser_of, url):
    drawing.set_share(lead, study, 100)
    first = open_desk()
    first_page = first.names
    first.show_more()
    first.save("case", evidence=first.note_ids[-1:])
    second = Screen(browser_of(member("abstractor")), url("second_seat", SecondSeat.objects.get()))
    assert second.names == first_page and second.save("not_a_case").status_code == 422
    second.show_more()
    second.show_more()
    second.save("not_a_case")
    assert SecondFinding.objects.get().notes.count() == 45
    assert first._client.post(url("second_more_notes", SecondSeat.objects.get())).status_code == 422


@pytest.fixture
def audited(study, lead, nurse, add_notes, decide, browser_of, url):
    """Gives an audit, and the screen of its one patient, who has 30 notes."""
    add_notes([*daily("A", ["Has CHF."]), *daily("U", ["Tired."] * 30)])
    decide("A", "case")
    audit = audits.start(lead, study, 50, 1)
    return audit, Screen(browser_of(nurse), url("audit_next", audit))


def test_an_auditor_cannot_reject_a_patient_before_every_note_is_shown(audited):
    audit, screen = audited
    assert screen.says == "10 notes not shown yet. 20 of 30 notes are here."
    assert "An audit reads every note" in screen.save("not_a_case", passes_over="on").text
    screen.show_more()
    assert screen.names == [f"U{day}" for day in range(30)]
    screen.save("not_a_case")
    assert audit.seats.get().finding.outcome == "not_a_case"


def test_a_case_that_an_auditor_finds_lists_only_the_notes_that_were_shown(audited, lead, candidate):
    audit, screen = audited
    assert screen.save("case", evidence=ids_of("U29")).status_code == 422
    screen.save("case", evidence=ids_of("U3"))
    audits.close(lead, audit)
    assert sorted(candidate("U").decision.notes.values_list("pk", flat=True)) == sorted(screen.note_ids)


def test_the_desk_makes_no_more_queries_for_a_longer_record(
    study, nurse, add_field, add_notes, browser_of, url, candidate
):
    add_field("Lowest EF", "range", unit="%", proposed_from_value="ef", proposal_rule="lowest")
    add_field("Rales", "yes_no", proposed_from_terms=("rales",))
    sizes = {"A": 60, "B": 200}
    for patient, size in sizes.items():
        add_notes(daily(patient, ["Has CHF, with rales. LVEF 30%."] * size))
    client = browser_of(nurse)

    def queries_of(step):
        with CaptureQueriesContext(connection) as made:
            result = step()
        assert sum("audit_entry" in query["sql"] for query in made) <= 2
        return len(made), result

    counts = []
    for patient in sizes:
        address = url("candidate", candidate(patient))
        Screen(client, address)
        opening, screen = queries_of(lambda address=address: Screen(client, address))
        paging, _ = queries_of(screen.show_more)
        counts.append((opening, paging))
    assert counts[0] == counts[1]


@pytest.fixture
def texts_read(monkeypatch):
    """Gives the list of the texts that are read for a form from now on."""
    texts = []
    extract = Extractor.extract

    def extract_and_list(extractor, note_id, note_date, text):
        texts.append(text)
        return extract(extractor, note_id, note_date, text)

    monkeypatch.setattr(Extractor, "extract", extract_and_list)
    return texts


def proposals_on(opened):
    fields = [field for _, of_section in opened.page.context["sections"] for field in of_section]
    return [(proposal.value, proposal.quote.text) for field in fields for proposal in field.proposals]


def test_proposals_cover_the_whole_record_and_a_worker_has_read_it(add_field, add_notes, desk, texts_read, nurse):
    add_field("Lowest EF", "range", unit="%", proposed_from_value="ef", proposal_rule="lowest")
    add_notes(daily("A", ["LVEF 45%. Lungs have rales.", *["Has CHF. No rales."] * 30, "EF 60%."]))
    assert len(texts_read) == 32
    assert proposals_on(desk("A")) == [("45", "LVEF 45%")] and len(texts_read) == 32
    quoted = Entry.objects.filter(user_id=nurse.pk, action="note.quote").values_list("subject_id", flat=True)
    assert sorted(quoted) == sorted(ids_of("A0", "A31"))

    add_notes([{"note_id": "A0", "patient_id": "A", "text": "LVEF 50%. Lungs have rales."}])
    assert len(texts_read) == 33
    add_field("Rales", "yes_no", proposed_from_terms=("rales",))
    run_jobs()
    assert len(texts_read) == 65
    assert proposals_on(desk("A")) == [("50", "LVEF 50%"), ("1", "Lungs have rales")] and len(texts_read) == 65


def test_the_desk_reads_what_no_worker_has_yet_and_keeps_it(study, add_field, add_notes, desk, texts_read):
    add_notes(daily("A", ["Has CHF. No rales."] * 21))
    texts_read.clear()
    add_field("Rales", "yes_no", proposed_from_terms=("rales",))
    assert proposals_on(desk("A")) == proposals_on(desk("A")) == [("0", "No rales")]
    run_jobs()
    assert len(texts_read) == 21


def test_extracts_are_stored_only_for_long_records_and_go_with_the_patient(study, add_notes, administrator, candidate):
    add_notes([*daily("A", ["Has CHF. EF 30%."] * 21), *daily("B", ["Has CHF. EF 30%."] * 20)])
    assert StoredExtract.objects.count() == 21
    erase_patient(administrator, candidate("A").patient)
    assert not StoredExtract.objects.exists()


def test_saving_makes_no_more_queries_for_a_longer_record(study, nurse, add_notes, browser_of, url, candidate):
    """Each save replies with the same next patient, who is the likeliest."""
    add_notes([*daily("A", ["No CHF."] * 25), *daily("B", ["No CHF."] * 100), *daily("Next", ["Has CHF."])])
    client = browser_of(nurse)
    counts = []
    for patient in "AB":
        screen = Screen(client, url("candidate", candidate(patient)))
        with CaptureQueriesContext(connection) as made:
            reply = screen.save("not_a_case", passes_over="on", save_id=uuid4().hex)
        assert reply["HX-Push-Url"] == url("candidate", candidate("Next"))
        statements = [query["sql"] for query in made if not re.search("SAVEPOINT|pg_advisory", query["sql"])]
        assert sum("audit_entry" in statement for statement in statements) == 2
        counts.append(len(statements))
    assert counts[0] == counts[1] <= 41
