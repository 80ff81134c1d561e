"""One invented encounter, from its import to its export. Once signed in, the coder never touches the mouse."""

import io
import json

import pytest
from openpyxl import load_workbook
from playwright.sync_api import expect

from tests.browser.steps import (
    accessible,
    add_person,
    click,
    press,
    set_up_project,
    start_import,
    tab,
)
from tests.server import serving
from tests.support import write_rows

pytestmark = pytest.mark.postgresql_in_ci

NOTES = {
    "admission": "Breathless for a week.\n\nDIAGNOSES:\n1. Chronic systolic heart failure.\n2. Atrial fibrillation.",
    "discharge": "😀 On day three her kidneys gave out.",
}


def test_an_encounter_is_coded_by_keyboard_alone(env, new_page, tmp_path):
    with serving(env) as (_, _, setup_link):
        lead = new_page(setup_link)
        set_up_project(lead, "Wards")
        import_notes(lead, tmp_path)
        coder = add_person(lead, new_page, "coder", "Coder")
        tab_to(coder, "Code encounters")
        expect(coder.locator("#suggested .selected")).to_be_visible(timeout=120_000)
        accessible(coder)
        correct_the_setting(coder)
        try_an_alternative(coder)
        decide_on_the_suggestions(coder)
        add_codes(coder)
        satisfy_the_checks(coder)
        finalize(coder)
        tab(lead, "Coding")
        with lead.expect_download() as download:
            lead.get_by_role("button", name="Export final codes").click()
        header, *cells = load_workbook(io.BytesIO(download.value.path().read_bytes())).active.values
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    assert [(row["order"], row["code"], row["present_on_admission"]) for row in rows] == [
        (1, "I11.0", "Y"),
        (2, "I50.23", "Y"),
        (3, "N17.9", "N"),
        (4, "I48.91", "Y"),
    ]
    start = NOTES["discharge"].index("kidneys")
    assert json.loads(rows[2]["evidence"]) == [{"note_id": "discharge", "start": start, "end": start + 16}]


def import_notes(lead, folder):
    shared = {"encounter_id": "E1", "patient_id": "P1", "date": "2026-05-01"}
    notes = write_rows(
        folder / "notes.jsonl", [{"note_id": id, "Narrative": text, **shared} for id, text in NOTES.items()]
    )
    click(lead, "Import notes")
    lead.get_by_label("Notes file").set_input_files(notes)
    click(lead, "Preview")
    lead.get_by_label("Text of the note").select_option("Narrative")
    expect(lead.get_by_role("cell", name="Breathless")).to_be_visible()
    accessible(lead)
    start_import(lead)
    tab(lead, "Notes")
    lead.get_by_label("Words").fill("kidney*")
    click(lead, "Search")
    expect(lead.locator(".hits mark")).to_have_text(["kidneys"])
    accessible(lead)


def tab_to(page, name):
    link = page.get_by_role("link", name=name)
    expect(link).to_be_visible()
    for _ in range(20):
        # The page may redraw the link at any moment, so a link that was found a step ago may be gone.
        if page.evaluate("document.activeElement.textContent") != name:
            page.keyboard.press("Tab")
    expect(link).to_be_focused()
    page.keyboard.press("Enter")


def go_to(coder, code):
    items = coder.locator(".item")
    place = items.evaluate_all("items => items.map(item => item.dataset.code)").index(f"ICD10CM:{code}")
    coder.keyboard.type("k" * items.count() + "j" * place)
    expect(coder.locator(".selected .summary strong")).to_contain_text(code)


def search(coder, words, code):
    coder.keyboard.type(words)
    expect(coder.locator("#found [aria-selected=true] strong")).to_have_text(code)


def assigned(coder, *codes):
    expect(coder.locator(".assigned strong:has(i)")).to_have_text([f"{n} {code}" for n, code in enumerate(codes, 1)])


def correct_the_setting(coder):
    expect(coder.locator(".terms").first).to_contain_text("Outpatient, judged from the notes")
    expect(coder.locator("#suggested .item").first).to_contain_text("First-listed")
    press(coder, "i", "Coding as inpatient")
    expect(coder.get_by_text("are on their way")).to_have_count(0)
    expect(coder.locator("#suggested .item").first.locator(".tag")).to_have_text("Principal")


def try_an_alternative(coder):
    item = coder.locator("#suggested .item:has(.alternative)").first
    code = item.locator("strong").inner_text()
    alternative = item.locator(".alternative button").first.inner_text().removeprefix("Or ")
    go_to(coder, code)
    press(coder, "2", f"Swapped {code} for {alternative}")
    assigned(coder, alternative)
    press(coder, "Control+z", "Undone: Swapped")


def decide_on_the_suggestions(coder):
    go_to(coder, "I48.91")
    expect(coder.locator("mark.here")).to_contain_text("Atrial")
    # Another code's evidence may overlap this one's, and so cut its highlight into several marks.
    assert "".join(coder.locator("mark:is(.here, .goes-on)").all_text_contents()) == "Atrial fibrillation"
    expect(coder.locator(".selected .sentence")).to_contain_text("Diagnoses: Atrial fibrillation")
    expect(coder.locator(".selected .ground").first).to_contain_text("Index: Fibrillation, atrial")
    coder.keyboard.press("w")
    expect(coder.locator("#dock")).to_contain_text("Index: Fibrillation, atrial")
    accessible(coder)
    press(coder, "r", "Rejected I48.91")
    press(coder, "Control+z", "Undone: Rejected I48.91")
    press(coder, "y", "Accepted I48.91")
    go_to(coder, "I50.22")
    coder.keyboard.press("s")
    search(coder, "", "I50.20")
    coder.keyboard.press("ArrowDown")
    coder.keyboard.press("ArrowDown")
    accessible(coder)
    press(coder, "Enter", "Swapped I50.22 for I50.23")
    press(coder, "1", "Made I50.23 principal")
    coder.keyboard.press("b")
    expect(coder.locator("#dock")).to_contain_text("Code first")
    accessible(coder)
    assigned(coder, "I50.23", "I48.91")


def add_codes(coder):
    coder.keyboard.press("/")
    search(coder, "aki", "N17.9")
    press(coder, "Enter", "Added N17.9")
    press(coder, "[", "Moved N17.9 up")
    coder.keyboard.type("mkidneys gave out")
    press(coder, "Enter", "Marked evidence")
    press(coder, "x", "present on admission: no")
    # Typed with no pause for the list to appear.
    coder.keyboard.type("/i110")
    press(coder, "Enter", "I11.0")
    coder.reload()
    assigned(coder, "I50.23", "N17.9", "I48.91", "I11.0")


def satisfy_the_checks(coder):
    if coder.locator("#suggested").count():
        press(coder, "d", "Rejected")
    coder.keyboard.press("Control+Enter")
    expect(coder.get_by_role("alert")).to_contain_text("Not finalized. Fix the errors first")
    expect(coder.locator(".selected")).to_contain_text("present on admission: I50.23, I11.0")
    press(coder, "a", "present on admission: yes")
    coder.keyboard.press("c")
    expect(coder.locator(".selected")).to_contain_text("I11.0 should come before I50.23")
    press(coder, "a", "Put I11.0 before I50.23")
    expect(coder.get_by_text("Checks passed")).to_be_visible()


def finalize(coder):
    coder.keyboard.press("Control+Enter")
    review = coder.get_by_role("dialog", name="Finalize E1?")
    expect(review).to_contain_text("Principal diagnosis:I11.0")
    expect(review).to_contain_text("4 codes, as inpatient")
    accessible(coder)
    press(coder, "Enter", "Finalized E1")
