"""A stay is coded, grouped, queried and audited by keyboard."""

import pytest
from playwright.sync_api import expect

from coding.actions import auditing
from coding.audits.picking import AuditDraw
from tests.browser.steps import accessible, click, press
from tests.coding.conftest import coder, suggest, version, visit  # noqa: F401
from tests.releases import install_part
from webapp.catalogue.coder import site_coder
from webapp.review.models import Question

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.sqlite_in_ci]
STAY = "Hypertension and congestive heart failure, with an ejection fraction of 25%. Pneumonia. She was intubated."


@pytest.fixture
def page(live_server, open_signed_in, coder, visit, suggest):  # noqa: F811
    install_part("I1", "I50", "J18", "J96", "N17", "R06")
    site_coder()  # As `serve` does. On a busy machine, a request that had to make it would time out.
    chart = visit(STAY)
    suggest(chart, {"I10": "Hypertension", "I50.9": "congestive heart failure", "J18.9": "Pneumonia"})
    page = open_signed_in(coder, live_server.url, chart.get_absolute_url())
    expect(page.locator(".selected")).to_be_visible()
    return page


def expect_codes(page, *codes):
    expect(page.locator(".assigned strong:has(i)")).to_contain_text(list(codes))


def paste(page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+v")


def test_a_stay_is_coded_and_audited(page, lead, project, member, open_signed_in, live_server):
    press(page, "l", "Accepted I10, I50.9, J18.9")
    page.keyboard.press("c")
    press(page, "a", "Swapped I10 for I11.0")
    expect(page.locator(".foot .payment")).to_contain_text("DRG 291")
    paste(page, "J96.01\tAcute respiratory failure\r\nN17.9\tKidney injury\r\n")
    expect(page.locator("#found")).to_contain_text("Add these 2 codes")
    accessible(page)
    press(page, "Enter", "Added J96.01, N17.9")
    press(page, "p", "present on admission: yes")
    page.keyboard.press("j")
    press(page, "x", "N17.9 present on admission: no")

    page.keyboard.type("00BH1")
    expect(page.locator("#results h2")).to_have_text("Approach")
    accessible(page)
    page.keyboard.type("7E")
    expect(page.locator("#results h2")).to_have_text("Qualifier")
    press(page, "Enter", "Added 0BH17EZ")
    page.keyboard.type("z03")
    press(page, "Enter", "Set the disposition to 03")
    page.keyboard.type("uR0600")
    press(page, "Enter", "Set the admitting diagnosis to R06.00")
    expect_codes(page, "I11.0", "I50.9", "J18.9", "J96.01", "N17.9", "0BH17EZ")
    accessible(page)
    page.keyboard.press("Control+Enter")
    press(page, "Enter", "Finalized E")

    auditor = open_signed_in(member("coder"), live_server.url)
    auditing.draw_audits(lead, project, AuditDraw())
    auditor.reload()
    click(auditor, "Audit encounters")
    accessible(auditor)
    press(auditor, "Control+Enter", "Started the audit")
    auditor.keyboard.type("jsI5021")
    press(auditor, "Enter", "Swapped I50.9 for I50.21")
    auditor.keyboard.type("cvThe echo report says so")
    press(auditor, "Enter", "Gave the reason")
    auditor.keyboard.press("Control+Enter")
    expect(auditor.get_by_role("dialog")).to_contain_text("This ends the audit, with 1 change.")
    press(auditor, "Enter", "Finalized E")

    page.goto(live_server.url)
    click(page, "Read the audits")
    expect(page.get_by_role("table")).to_contain_text("Replaced I50.9 with I50.21. The echo report says so")
    accessible(page)


def test_the_index_and_a_drafted_question(page, member):
    member("physician")
    page.keyboard.type("jn")
    page.locator("#dock").get_by_role("button", name="Failure, heart", exact=True).first.click()
    expect(page.locator("#dock .path")).to_contain_text("heart")
    accessible(page)
    page.locator("#dock").get_by_role("button", name="I50.20", exact=True).first.click()
    expect(page.locator("#found [aria-selected=true]")).to_contain_text("I50.20")
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(page.locator("#prompt-hold.drafted")).to_be_visible()
    accessible(page)
    press(page, "Control+Enter", "Put E on hold")
    assert "ejection fraction of 25%" in Question.objects.get().text
