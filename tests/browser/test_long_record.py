"""A nurse reads a long record, and decides on it, from the keyboard."""

from datetime import date, timedelta

from django.urls import reverse
from playwright.sync_api import expect

from annotation.screening.models import Candidate, Decision
from tests.browser.steps import accessible, choose, press
from webapp.notes.models import Note
from webapp.review import actions as questions


def test_a_long_record_is_read_in_pages(live_server, study, member, add_notes, open_signed_in):
    texts = ["Echo: EF 55%.", *["No CHF."] * 45, "Tired."]
    days = [str(date(2020, 1, 1) + timedelta(day)) for day in range(len(texts))]
    add_notes(
        [{"note_id": day, "patient_id": "A", "date": day, "text": text} for day, text in zip(days, texts, strict=True)]
    )
    page = open_signed_in(member("abstractor"), live_server.url, Candidate.objects.get().get_absolute_url())
    expect(page.locator("#paging")).to_contain_text("25 flagged notes not shown yet")
    accessible(page)
    page.keyboard.press("2")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("Some notes have not been shown")

    press(page, "Alt+m", "5 flagged notes not shown yet. 40 of 47 notes")
    expect(page.locator("#evidence-place")).to_have_text("21 of 40")
    press(page, "Alt+0", "Checked as evidence")

    # A quote adds its note, and selects its words there.
    page.locator(".trend summary").click()
    page.locator(".trend").get_by_role("button", name="EF 55%").click()
    expect(page.locator(".note-text")).to_have_count(41)
    assert page.evaluate("getSelection().toString()") == "EF 55%"

    # A note that arrives has the desk opened again, with what was on the screen and what was checked.
    add_notes([{"note_id": "late", "patient_id": "A", "text": "Well."}])
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("An import has added or amended a note")
    expect(page.locator("#paging")).to_contain_text("41 of 48 notes")
    press(page, "Alt+o", "43 of 48 notes")
    page.keyboard.press("Alt+w")
    choose(page, "2", "Saved: Not a case")

    decision = Decision.objects.get()
    assert (len(decision.rests_on), len(decision.flags_seen), len(decision.flags_not_shown)) == (43, 40, 5)
    assert list(decision.evidence.all()) == [Note.objects.get(identifier=days[6])]


def test_an_answer_stays_while_a_physician_turns_the_pages(live_server, project, member, add_notes, open_signed_in):
    add_notes([{"patient_id": "A", "text": f"Day {day}."} for day in range(21)])
    physician = member("physician")
    notes = {note: [] for note in Note.objects.all()}
    question = questions.ask(member("abstractor"), next(iter(notes)).patient, "CHF", "Is it?", notes)
    page = open_signed_in(physician, live_server.url, reverse("review:next_question", args=[project.pk]))
    page.get_by_label("Your answer").fill("It is")
    page.keyboard.press("Escape")
    page.keyboard.press("Alt+m")
    expect(page.locator(".note-text")).to_have_text(["Day 0."])
    accessible(page)
    page.keyboard.type("not.")
    press(page, "Control+Enter", "Sent to")
    question.refresh_from_db()
    assert question.answer == "It is not."
