"""Start the demo in an empty folder, and take the manual's pictures: `.venv/bin/python docs/pictures/take.py`.

It needs `chromium` on PATH, and writes the pictures beside this file.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

FOLDER = Path(__file__).resolve().parent
_LONGEST_WAIT_IN_MILLISECONDS = 300_000


def main() -> None:
    expect.set_options(timeout=_LONGEST_WAIT_IN_MILLISECONDS)
    with _demo() as address, sync_playwright() as playwright:
        chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        for account, take_pictures in [
            ("lead", _picture_the_leads_pages),
            ("physician 1", _picture_a_note_to_rate),
            ("abstractor", _picture_the_form),
            ("coder", _picture_an_encounter),
        ]:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(address)
            _click(page, f"Demo {account}")
            expect(page.get_by_role("heading", name="My work")).to_be_visible()
            expect(page.get_by_text("Notes are being processed")).to_have_count(0)
            take_pictures(page)


@contextmanager
def _demo() -> Iterator[str]:
    """Serve the demo from a temporary folder, and yield its address."""
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "CHARTSIFT_HOME": home, "DATABASE_URL": "", "BROKER_URL": ""}
        command = [sys.executable, "-m", "webapp", "serve", "--demo", "--port", "0"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield re.search(r"http\S+", server.stdout.readline())[0]
            finally:
                server.terminate()


def _picture_the_leads_pages(page: Page) -> None:
    _click(page, "Open the project")
    _click(page, "Case finding")
    _save_picture(page, "lead")
    _click(page, "Coding")
    _save_picture(page, "coding")


def _picture_a_note_to_rate(page: Page) -> None:
    _click(page, "Rate notes")
    _save_picture(page, "physician")


def _picture_the_form(page: Page) -> None:
    _click(page, "Review flagged")
    _click(page, "Measurements")
    _click(page, "Accept 25%")
    expect(page.locator("#draft-state")).to_have_text("Draft kept")
    _save_picture(page, "abstractor")


def _picture_an_encounter(page: Page) -> None:
    _click(page, "Code encounters")
    _click(page, "Why this code?")
    expect(page.locator("#dock .relations")).to_contain_text("Heart failure")
    _save_picture(page, "coder")
    _click(page, "Why this code?")
    _click(page, "Accept all")
    _click(page, "All present on admission")
    expect(page.get_by_text("Checks passed")).to_be_visible()
    page.keyboard.press("j")
    _save_picture(page, "coder-accepted")


def _click(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()
    page.wait_for_load_state()


def _save_picture(page: Page, name: str) -> None:
    """Save the window once it has stopped scrolling, with a palette of colors to keep the file small."""
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
