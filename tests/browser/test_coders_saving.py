"""At the coders' desk the page and the database agree, whatever is typed and whatever the network does."""

import pytest
from playwright.sync_api import expect

from coding.actions import suggesting
from coding.models import Chart, Finalisation, Step
from tests.browser.mishaps import clinical_sentences, delaying, dropping, type_astray, watching_saves
from tests.browser.steps import press
from tests.coding.conftest import SUGGESTED, chart, coder, suggest, version, visit  # noqa: F401
from webapp.catalogue.coder import site_coder
from webapp.review.models import Question

pytestmark = pytest.mark.django_db(transaction=True)
LEAVING_STEPS = ["finalise", "hold", "reopen", "withdraw", "undo"]


@pytest.fixture
def open_desk(live_server, open_signed_in, coder, chart, visit, suggest, member):  # noqa: F811
    """Opens a tab at encounter E, with F next in the queue."""
    member("physician")
    suggest(visit(note_id="b", encounter_id="F"), SUGGESTED)
    site_coder()  # As `serve` does. On a busy machine, a request that had to make it would time out.

    def open_tab():
        page = open_signed_in(coder, live_server.url, chart.get_absolute_url())
        expect(page.locator(".selected")).to_be_visible()
        return page

    return open_tab


@pytest.fixture
def page(open_desk):
    return open_desk()


def stored(name="E"):
    return Chart.objects.get(encounter__identifier=name)


def expect_codes(page, *codes):
    expect(page.locator(".assigned .summary strong")).to_have_text([f"{n} {code}" for n, code in enumerate(codes, 1)])
    assert [code.code for code in stored().sheet.codes] == list(codes)


def make_ready(page):
    page.keyboard.press("y")
    page.keyboard.press("r")
    expect(page.locator("#said")).to_contain_text("Rejected R50.9")


def finalize(page):
    page.keyboard.press("Control+Enter")
    page.keyboard.press("Enter")


@pytest.mark.parametrize(("state", "seed"), [("ready", 1), ("held", 2), ("finalized", 3)])
def test_stray_typing_never_finalizes_or_leaves_the_encounter(page, state, seed):
    address = page.url
    make_ready(page)
    if state == "held":
        page.keyboard.type("qAcute?")
        press(page, "Control+Enter", "Put E on hold")
    if state == "finalized":
        finalize(page)
        expect(page.locator("#said")).to_contain_text("Finalized E")
    page.goto(address)
    before = list(Step.objects.filter(action__in=LEAVING_STEPS))
    with watching_saves(page) as sent:
        # Each control in turn has the focus, as after a click, and Enter ends what is typed.
        controls = page.locator(":is(.queue, .foot, .notice) :is(a, button):visible:not(:disabled)")
        for place, sentence in enumerate(clinical_sentences(seed, 16)):
            for _ in range(2):
                page.keyboard.press("Escape")
            controls.nth(place % controls.count()).focus()
            page.keyboard.type(f"{sentence}\n\n")
            expect(page.locator("[aria-busy]")).to_have_count(0)
        for sentence_seed in range(10 * seed, 10 * seed + 10):
            type_astray(page, sentence_seed, count=1)
            expect(page.locator("[aria-busy]")).to_have_count(0)
    assert page.url == address and all(url.endswith("/edit/") for url in sent)
    assert list(Step.objects.filter(action__in=LEAVING_STEPS)) == before and not stored("F").steps.exists()
    expect_codes(page, *(code.code for code in stored().sheet.codes))


def test_only_enter_in_the_review_finalizes(page):
    make_ready(page)
    review = page.get_by_role("dialog", name="Finalize E?")
    with watching_saves(page) as sent:
        for closing in ("r", "Space", "Escape"):
            page.get_by_role("button", name="Finalize").click()
            expect(review).to_contain_text("I50.22")
            page.keyboard.press(closing)
            expect(review).to_be_hidden()
            page.keyboard.type("\n\n")
        page.keyboard.down("Control")
        for _ in range(3):
            page.keyboard.down("Enter")
        page.keyboard.up("Enter")
        expect(review).to_contain_text("1 code, as inpatient")
        assert sent == []
    press(page, "Enter", "Finalized E")


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_save_that_is_lost_is_owned_up_to_and_then_counts_once(page, lost):
    with dropping(page, lost):
        page.keyboard.press("y")
    expect_codes(page, "I50.22")
    press(page, "r", "Rejected R50.9")
    with dropping(page, lost):
        page.keyboard.press("Control+z")
    expect(page.locator("#suggested .selected")).to_contain_text("R50.9")
    expect_codes(page, "I50.22")
    press(page, "r", "Rejected R50.9")
    with dropping(page, lost):
        finalize(page)
    expect(page.locator("#said")).to_contain_text("Finalized E")
    assert page.url.endswith(stored("F").get_absolute_url())
    assert [step.action for step in stored().steps.order_by("pk")] == ["accept", "reject", "undo", "reject", "finalise"]


def test_keys_typed_during_a_slow_save_follow_it_but_never_into_another_encounter(page):
    with delaying(page):
        page.keyboard.type("yr/i110\ny1")
        finalize(page)
        assert not stored().saved_sheet
    expect(page.get_by_role("dialog", name="Finalize E?")).to_contain_text("Principal diagnosis:I11.0")
    expect_codes(page, "I11.0", "I50.22")
    with delaying(page):
        page.keyboard.type("\naa")
        assert not Finalisation.objects.exists()
    expect(page.locator("#said")).to_contain_text("Finalized E")
    press(page, "r", "Rejected I50.22")
    assert [step.action for step in stored("F").steps.all()] == ["reject"]


def test_an_older_tab_is_brought_up_to_date_and_keeps_what_was_typed(page, open_desk):
    problem = page.get_by_role("alert")
    newer = open_desk()
    make_ready(newer)
    page.keyboard.type("/i110\nr")
    expect(problem).to_contain_text("Not saved. The codes were changed by you on another page")
    expect(page.get_by_label("Add a code")).to_have_value("i110")
    expect_codes(page, "I50.22")

    newer.locator(".assigned .summary").click()
    press(newer, "x", "present on admission: no")
    finalize(page)
    expect(problem).to_contain_text("Not finalized. The codes were changed by you on another page")
    expect(page.locator(".assigned .poa")).to_have_text("POA N")
    assert not Finalisation.objects.exists()

    page.keyboard.type("qIs it acute?")
    finalize(newer)
    expect(newer.locator("#said")).to_contain_text("Finalized E")
    page.keyboard.press("Control+Enter")
    expect(problem).to_contain_text("Not sent. This encounter was finalized by you on another page")
    expect(page.get_by_label("Your question")).to_be_focused()
    expect(page.get_by_label("Your question")).to_have_value("Is it acute?")
    assert not Question.objects.exists()


def test_suggestions_that_come_during_a_search_leave_it_open(page, lead, project, suggest):  # noqa: F811
    suggesting.resume(lead, project)
    suggesting.suggest_again(lead, project)
    page.reload()
    expect(page.locator(".selected")).to_be_visible()
    page.keyboard.type("/i110")
    expect(page.locator("#found")).to_be_visible()
    suggest(stored(), {"M17.0": "fever"})
    expect(page.locator("#suggested strong")).to_have_text(["M17.0"])
    expect(page.locator("#found")).to_be_visible()
    press(page, "Enter", "Added I11.0")


def test_an_override_is_of_the_check_that_its_prompt_was_opened_for(page):
    for code in ("E11.9", "E09.9"):
        page.keyboard.type(f"/{code}")
        press(page, "Enter", code)
    page.keyboard.type("cvUnrelated")
    press(page, "Enter", "Overrode the check on E11.9, E09.9")
    assert stored().sheet.overrides == {"excludes1,E09.9,E11.9": "Unrelated"}


def test_holding_withdrawing_skipping_and_reopening_by_keyboard(page):
    address = page.url
    make_ready(page)
    page.keyboard.type("qAcute?\nOr not?")
    press(page, "Control+Enter", "Put E on hold")
    assert Question.objects.get().text.splitlines() == ["Acute?", "Or not?"]
    page.goto(address)
    press(page, "Alt+q", "Withdrew the question")
    page.keyboard.press("Alt+ArrowDown")
    expect(page.locator(".queue [aria-current]")).to_contain_text("F")
    page.keyboard.press("Alt+ArrowUp")
    expect(page.locator(".assigned")).to_be_visible()
    finalize(page)
    expect(page.locator("#said")).to_contain_text("Finalized E")
    page.keyboard.press("Alt+ArrowUp")
    expect(page.locator("#codes")).to_contain_text("Finalized by")
    page.keyboard.type("eA typo\n")
    assert stored().status == "finalised"
    press(page, "Control+Enter", "Reopened")
    assert stored().steps.last().reason == "A typo"
