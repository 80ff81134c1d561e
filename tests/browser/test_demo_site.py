import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.steps import accessible, click, press
from tests.server import serving
from tests.support import ROOT

pytestmark = pytest.mark.sqlite_in_ci


@pytest.fixture
def from_wheel(empty_env, tmp_path):
    """The command as a built wheel installs it, outside the checkout."""
    target = tmp_path / "site-packages"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", target, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    empty_env["PYTHONPATH"] = str(target)
    return [sys.executable, target / "bin" / "chartsift"]


def test_every_desk_of_the_demo_gets_work_and_its_accounts_end_with_it(empty_env, new_page, from_wheel):
    with serving(empty_env, "--demo", command=from_wheel) as (_, address, _):
        page = new_page(address)
        accessible(page)
        expect(page.locator("header")).to_have_css("background-color", "rgb(0, 94, 184)")
        for account, desk, check_desk in [
            ("physician 1", "Rate notes", None),
            ("abstractor", "Review flagged", check_the_registry_form),
            ("coder", "Code encounters", check_the_discharge_summary),
        ]:
            page.goto(f"{address}/sign-in/")
            click(page, f"Demo {account}")
            expect(page.locator(".work .count")).not_to_have_text("0", timeout=300_000)
            expect(page.get_by_text("Notes are being processed")).to_have_count(0, timeout=300_000)
            click(page, desk)
            expect(page.locator(".note-text").first).to_contain_text("Invented note")
            if check_desk:
                check_desk(page)
    with serving(empty_env) as (_, address, _):
        page.goto(address)
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        expect(page.get_by_text("Try the demo")).to_have_count(0)


def check_the_registry_form(page):
    for field, proposals in {
        "Lowest ejection fraction": ["25%"],
        "Latest ejection fraction": ["35 to 40%"],
        "Latest NYHA class": ["II"],
        "BNP or NT-proBNP": ["1840 pg/mL", "920 pg/mL"],
        "Beta blocker": ["Yes"],
        "S3 gallop": ["Yes"],
        "Pleural effusion": ["No"],
    }.items():
        buttons = page.get_by_role("group", name=field).locator("[data-accepts]")
        expect(buttons).to_have_text([f"Accept {value}" for value in proposals])


def check_the_discharge_summary(page):
    expect(page.locator("#suggested .summary strong")).to_contain_text(["I13.0", "I50.23", "E11.22", "E11.42"])
    page.keyboard.press("w")
    for category in ("I10", "I50", "N18"):
        expect(page.locator("#dock .relations")).to_contain_text(f"({category}) makes this a combination code")
    press(page, "l", "Accepted")
    press(page, "p", "present on admission")
    # The versions are those of the stay's own date, so they hold on whatever day the demo is run.
    expect(page.locator(".foot .payment")).to_contain_text(re.compile(r"DRG 291 weight .* MS-DRG v43\.0", re.DOTALL))
    expect(page.locator(".terms").first).to_contain_text("ICD-10-CM FY2026")
    expect(page.get_by_text("Checks passed")).to_be_visible()
