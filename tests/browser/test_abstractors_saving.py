"""At the abstractors' desks, in Recruitment and at the physicians' questions, the page and the database agree."""

from threading import Event

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from annotation.screening.actions import audits, deciding
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.form import actions as form_actions
from annotation.screening.form.spec import FieldKind, FieldSpec
from annotation.screening.models import AuditFinding, Candidate, Decision, RecruitmentStep
from tests.browser.mishaps import delaying, dropping, type_astray, watching_saves
from tests.browser.steps import accessible, choose, click, press
from webapp.accounts import sessions
from webapp.review.models import Question


@pytest.fixture
def nurse(member):
    return member("abstractor")


@pytest.fixture
def open_as(live_server, open_signed_in):
    return lambda person, path: open_signed_in(person, live_server.url, path)


@pytest.fixture
def ward(live_server, study, nurse, add_notes):
    """Two cases, five patients who wait and five who are not flagged."""
    texts = dict.fromkeys("ABCDEFG", "CHF") | dict.fromkeys("VWXYZ", "Tired")
    add_notes([{"patient_id": patient, "text": text} for patient, text in texts.items()])
    for patient in "AB":
        decide(nurse, patient, "case")
    study.refresh_from_db()
    return study


def decide(nurse, patient, outcome, reason=""):
    candidate = Candidate.objects.get(patient__identifier=patient)
    notes = list(candidate.patient.notes.values_list("pk", flat=True))
    return deciding.decide(
        nurse, candidate, outcome, notes, FindingDetails(reason, evidence=notes), candidate.decision_id
    )


@pytest.fixture(params=["review", "audit"])
def desk(request, ward, lead, nurse, open_as):
    """Gives the page, and the model of what it saves."""
    place = [ward.project_id, ward.pk]
    if request.param == "review":
        return open_as(nurse, reverse("screening:next", args=place)), Decision
    audit = audits.start(lead, ward, 50, 5)
    return open_as(nurse, reverse("screening:audit_next", args=[*place, audit.pk])), AuditFinding


def patient_on(page):
    return page.locator(".banner dd").first.inner_text()


def saved(model):
    patient = "candidate__patient__identifier" if model is Decision else "seat__patient__identifier"
    return [row for row in model.objects.order_by("pk").values_list(patient, "outcome", "reason") if row[0] not in "AB"]


def test_stray_typing_decides_nothing_and_opens_no_one(desk):
    page, model = desk
    first = patient_on(page)
    choose(page, "2", f"Saved: Not a case ({first})")
    address = page.url
    with watching_saves(page) as sent:
        type_astray(page, seed=1)
    assert (sent, page.url, saved(model)) == ([], address, [(first, "not_a_case", "")])

    for sentence in ("unclear history", "2 pillow orthopnea", "35% on echo", "?CHF", "NA"):
        page.get_by_label("Reason").clear()
        page.keyboard.press("Escape")
        page.keyboard.type(sentence)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Reason")).to_have_value(f"{sentence}\n")
    page.get_by_label("Reason").clear()
    for key in ("Escape", "2", "Backspace", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name=f"Change {first}: not a case")).to_be_visible()
    page.keyboard.press("Control+z")
    expect(page.locator(".banner dd").first).to_have_text(first)
    assert len(saved(model)) == 1


def test_a_lost_or_slow_save_is_saved_once(desk):
    page, model = desk
    expected = []
    for what in ("request", "reply"):
        patient = patient_on(page)
        page.keyboard.type(what)
        page.keyboard.press("Escape")
        with dropping(page, what):
            page.keyboard.press("2")
            page.keyboard.press("Enter")
        expect(page.locator("#said")).to_have_text(f"Saved: Not a case ({patient}).")
        expected.append((patient, "not_a_case", what))
        assert saved(model) == expected and patient_on(page) != patient

    patient = patient_on(page)
    with delaying(page):
        page.keyboard.press("2")
        page.keyboard.press("Enter")
        page.keyboard.type("on second thought")
        page.keyboard.press("Escape")
        page.keyboard.press("1")
        page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("not saved yet")
    expect(page.locator("#said")).to_have_text(f"Saved: Not a case ({patient}).")
    expected.append((patient, "not_a_case", ""))
    assert saved(model) == expected
    press(page, "Enter", f"Saved: Case ({patient})")
    assert saved(model) == [*expected, (patient, "case", "on second thought")]


def test_a_draft_that_overlaps_the_last_save_does_not_hide_its_message(ward, lead, nurse, open_as, monkeypatch):
    """The draft renews the sign-in. It reads the session before the save adds its message, and writes it after."""
    form_actions.add_field(lead, ward, FieldSpec(name="walk", label="Walk distance", kind=FieldKind.TEXT))
    for patient in "CDEF":
        decide(nurse, patient, "case")
    page = open_as(nurse, reverse("screening:next", args=[ward.project_id, ward.pk]))
    draft_began, next_page_asked_for, draft_ended = Event(), Event(), Event()
    renew_or_end = sessions.renew_or_end

    def take_turns(request):
        if request.method == "GET" and request.htmx:
            next_page_asked_for.set()
            draft_ended.wait(30)
        renew_or_end(request)
        if "draft" in request.path:
            draft_began.set()
            next_page_asked_for.wait(30)

    monkeypatch.setattr(sessions, "renew_or_end", take_turns)
    monkeypatch.setattr(sessions, "_SECONDS_BETWEEN_RENEWALS", 0)
    page.get_by_role("textbox", name="Walk distance").fill("35")
    assert draft_began.wait(30)
    for key in ("Escape", "1", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#draft-state")).to_have_text("Draft kept")
    draft_ended.set()
    expect(page.locator("#announcer")).to_contain_text("Saved: Case (G)")


def test_an_older_tab_is_refused_and_keeps_what_was_typed(desk):
    page, model = desk
    patient = patient_on(page)
    older = page.context.new_page()
    older.goto(page.url)
    choose(page, "1", "Saved: Case")
    older.keyboard.type("ruled out")
    older.keyboard.press("Escape")
    older.keyboard.press("2")
    older.keyboard.press("Enter")
    expect(older.locator("#problem")).to_contain_text("Not saved. “Case” was saved by you on another page")
    expect(older.get_by_label("Reason")).to_have_value("ruled out")
    older.keyboard.press("Enter")
    assert saved(model) == [(patient, "case", "")]
    choose(older, "2", "Saved: Not a case")
    assert saved(model)[1:] == [(patient, "not_a_case", "ruled out")]


def test_recruitment_agrees_with_the_database(ward, lead, nurse, open_as):
    address = reverse("screening:recruitment", args=[ward.project_id, ward.pk])
    page, older = open_as(nurse, address), open_as(lead, address)

    def move(on, patient, stage):
        on.get_by_role("row", name=f"{patient} Confirmed").get_by_role("button", name=stage, exact=True).click()

    def steps():
        return list(RecruitmentStep.objects.values_list("candidate__patient__identifier", "stage", "comment"))

    for what, stage in [("request", "Approached"), ("reply", "Enrolled")]:
        with dropping(page, what):
            move(page, "A", stage)
        expect(page.locator("#said")).to_have_text(f"Saved: A is marked {stage.lower()}.")
    assert steps() == [("A", "approached", ""), ("A", "enrolled", "")]

    older.get_by_label("Comment on B").fill("Phone tomorrow")
    move(older, "A", "Approached")
    expect(older.locator("#problem")).to_contain_text(f"Not saved. A was updated by {nurse}")
    expect(older.get_by_role("button", name="Enrolled", pressed=True)).to_be_visible()
    expect(older.get_by_label("Comment on B")).to_have_value("Phone tomorrow")
    accessible(older)
    asked = []
    older.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    older.get_by_role("link", name="Enrolled (1)").click(no_wait_after=True)
    expect(older.get_by_label("Comment on B")).to_have_value("Phone tomorrow")
    assert asked == ["beforeunload"]
    assert len(steps()) == 2

    with delaying(older):
        click(older, "Save the comments")
        older.get_by_label("Comment on A").fill("Signed")
    expect(older.locator("#said")).to_have_text("Saved: the comment on B.")
    expect(older.get_by_label("Comment on A")).to_have_value("Signed")
    expect(older.get_by_label("Comment on B")).to_be_empty()
    assert steps()[2:] == [("B", "eligible", "Phone tomorrow")]

    page.set_viewport_size({"width": 1366, "height": 625})
    page.evaluate("document.documentElement.style.fontSize = '24px'")
    heights = page.locator(".stages button").evaluate_all("buttons => buttons.map(each => each.offsetHeight)")
    assert max(heights) < 2 * 24


def test_an_answer_is_sent_once_and_only_on_purpose(ward, nurse, member, open_as):
    physician = member("physician")
    for patient in "CDEF":
        decide(nurse, patient, "asked", "Is it active?")
    page = open_as(physician, reverse("review:next_question", args=[ward.project_id]))
    with watching_saves(page) as sent:
        type_astray(page, seed=2, count=10)
    assert sent == []
    for what in ("request", "reply"):
        page.get_by_label("Your answer").fill(what)
        with dropping(page, what):
            page.keyboard.press("Control+Enter")
        expect(page.locator("#said")).to_have_text(f"Sent to {nurse}.")
    older = page.context.new_page()
    older.goto(page.url)
    page.get_by_label("Your answer").fill("slow")
    with delaying(page):
        page.keyboard.press("Control+Enter")
    expect(page.locator("#said")).to_have_text(f"Sent to {nurse}.")
    older.get_by_label("Your answer").fill("older")
    older.keyboard.press("Control+Enter")
    expect(older.locator("#problem")).to_contain_text("has already answered")
    expect(older.get_by_label("Your answer")).to_have_value("older")
    assert list(Question.objects.order_by("pk").values_list("answer", flat=True)) == ["request", "reply", "slow", ""]


def test_a_refusal_after_going_back_and_staying_keeps_to_the_patient_on_the_screen(ward, nurse, member, open_as):
    page = open_as(nurse, reverse("screening:next", args=[ward.project_id, ward.pk]))
    choose(page, "1", "Saved: Case")
    patient = patient_on(page)
    page.keyboard.type("ruled out")
    page.on("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog"):
        page.evaluate("history.back()")
    colleague = member("abstractor")
    Candidate.objects.filter(patient__identifier=patient).update(claimed_by=colleague)
    for key in ("Escape", "2", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#problem")).to_have_text(
        f"Not saved. {colleague} is working on this now. You had typed: “ruled out”"
    )
    assert patient_on(page) == patient and len(saved(Decision)) == 1


def test_typing_or_a_second_click_in_recruitment_moves_no_one(ward, nurse, open_as):
    page = open_as(nurse, reverse("screening:recruitment", args=[ward.project_id, ward.pk]) + "?stage=eligible")
    approached = page.get_by_role("button", name="Approached")
    with watching_saves(page) as sent:
        approached.last.focus()
        page.keyboard.type(" left a message")
    expect(page.get_by_label("Comment on A")).to_have_value(" left a message")
    assert sent == []
    page.get_by_label("Comment on A").clear()

    approached.first.click()
    expect(page.locator("#said")).to_contain_text("B is marked approached")
    approached.first.hover()
    with watching_saves(page) as sent:
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    assert (sent, RecruitmentStep.objects.count()) == ([], 1)

    with delaying(page):
        approached.click()
        page.get_by_role("button", name="Not eligible").click()
    expect(page.locator("#problem")).to_contain_text("You pressed “Not eligible” while that was being saved")


def test_recruitment_is_worked_from_the_keyboard(ward, nurse, open_as):
    page = open_as(nurse, reverse("screening:recruitment", args=[ward.project_id, ward.pk]) + "?stage=eligible")
    for key in ["ArrowDown", "ArrowDown", "ArrowUp", *"2 calls", "Escape", "ArrowRight"]:
        page.keyboard.press(key)
    press(page, "Enter", "B is marked approached")
    # B has left this list, so the focus is on A, where Enter alone does nothing.
    for key in ["Enter", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    press(page, "Enter", "A is marked not eligible")
    steps = RecruitmentStep.objects.values_list("candidate__patient__identifier", "stage", "comment")
    assert list(steps) == [("B", "approached", "2 calls"), ("A", "ineligible", "")]
