import base64
import io
import json

import docx
import pytest
from docx.shared import Inches
from PIL import Image

from ml.corpus.documents import document_text, pictures
from ml.corpus.documents.notices import ReadingNotice, notices_in
from ml.corpus.fields import FieldError
from tests.ml.corpus.documents.building import FULL_PAGE_PICTURE, line, pdf_page, saved, scan

LINES = ["Worsening heart failure since Monday.", "Diabetes\tNo", "Asthma\tYes"]
WORDS = "\n".join(LINES)
PAGE = scan(*LINES)


def recognized(place, words=WORDS):
    return f"[{place} is a picture, and its text was recognized by machine.]\n{words}"


def test_a_scanned_page_is_recognized_and_its_fax_line_is_not_repeated(with_tesseract):
    data = pdf_page(f"{FULL_PAGE_PICTURE} {line('Received from the clinic', up=770)}", picture=PAGE)
    assert document_text(data) == f"Received from the clinic\n\n{recognized('Page 1')}"


@pytest.mark.parametrize("degrees", [0, 90, 180])
def test_a_picture_is_recognized_whichever_way_up_it_is(with_tesseract, degrees):
    assert document_text(saved(PAGE.rotate(degrees, expand=True), "JPEG")) == recognized("Page 1")


def test_print_on_a_transparent_picture_is_recognized(with_tesseract):
    picture = Image.new("RGBA", PAGE.size, "black")
    picture.putalpha(PAGE.point(lambda shade: 255 - shade))
    assert document_text(saved(picture, "PNG")) == recognized("Page 1")


def test_each_page_of_a_fax_is_recognized_or_named(with_tesseract):
    others = [Image.linear_gradient("L"), scan("Return to the clinic.")]
    text = document_text(saved(PAGE, "TIFF", save_all=True, append_images=others))
    unread = "[Page 2 is a picture, and was not read.]"
    assert text == "\n\n".join([recognized("Page 1"), unread, recognized("Page 3", "Return to the clinic.")])
    assert [notice.is_unread for notice in notices_in(text)] == [False, True, False]


def test_a_scan_pasted_into_a_letter_is_recognized_but_a_logo_is_not(with_tesseract):
    png = saved(PAGE, "PNG")
    document = docx.Document()
    document.add_paragraph("See").add_run().add_picture(io.BytesIO(png), width=Inches(1))
    document.add_picture(io.BytesIO(png), width=Inches(6))
    rtf = r"{\rtf1 See{\pict\pngblip\picwgoal9000\pichgoal9000 " + png.hex() + "}}"
    html = f'<html>See<img src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    for data in (saved(document), rtf.encode(), html.encode()):
        assert document_text(data) == f"See\n{recognized('Part of the document')}"


def test_a_scan_attached_to_a_fhir_document_is_recognized(with_tesseract, items):
    attachment = {"contentType": "image/png", "data": base64.b64encode(saved(PAGE, "PNG")).decode()}
    resource = {"resourceType": "DocumentReference", "id": "a", "content": [{"attachment": attachment}]}
    assert [note.text for note in items({"a.json": json.dumps(resource)})] == [recognized("Page 1")]


def test_without_tesseract_a_scan_is_rejected_with_the_remedy(programs):
    with pytest.raises(FieldError, match="needs Tesseract"):
        document_text(saved(PAGE, "PNG"))


def test_a_tesseract_that_fails_leaves_the_page_named_as_unread(programs):
    (programs / "tesseract").write_text("#!/bin/sh\nexit 1\n")
    (programs / "tesseract").chmod(0o755)
    data = pdf_page(f"{FULL_PAGE_PICTURE} {line('Fax', up=770)}", picture=PAGE)
    assert document_text(data) == "Fax\n\n[Page 1 is a picture, and was not read.]"


@pytest.mark.parametrize(
    ("script", "is_cut_off"), [("/bin/sleep 0.4", False), ("while true; do :; done", True)], ids=["waiting", "working"]
)
def test_tesseract_is_limited_by_its_work_and_not_by_its_waiting(programs, monkeypatch, script, is_cut_off):
    (programs / "tesseract").write_text(f"#!/bin/sh\n{script}\n")
    (programs / "tesseract").chmod(0o755)
    monkeypatch.setattr(pictures, "MAX_TESSERACT_SECONDS", 0.2)
    notice = pictures.picture_text("Page 1", lambda: Image.new("L", (8, 8)))
    assert ("more than the limit of 0.2 seconds" in notice) == is_cut_off


def test_the_limit_on_pictures_holds_inside_a_document_and_begins_again_with_the_next(programs):
    (programs / "tesseract").write_text("#!/bin/sh\nexit 1\n")
    (programs / "tesseract").chmod(0o755)
    png = base64.b64encode(saved(Image.new("L", (8, 8)), "PNG")).decode()
    picture = f'<p><img width="600" height="600" src="data:image/png;base64,{png}"></p>'
    past_the_limit = "a picture past the limit of 200 in a document"
    assert document_text(f"<html><p>Fax</p>{picture * 202}</html>".encode()).count(past_the_limit) == 2
    assert past_the_limit not in document_text(f"<html><p>Fax</p>{picture}</html>".encode())


def test_only_whole_lines_of_the_fixed_form_are_notices():
    notice = "[Page 2 is a picture, and was not read.]"
    text = f"[Addendum]\nShe wrote {notice}\n{notice}\nThe film was lost, and was not read."
    assert notices_in(text) == [ReadingNotice(notice, is_unread=True)]
