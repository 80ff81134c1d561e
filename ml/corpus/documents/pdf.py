"""Reading a PDF's pages as they look, with the text of their scans recognized.

`pdf`, `page` and `text_page` are pypdfium2's objects, and lengths are in points. A `Drawing` lists what a page draws. A
"notice" is a bracketed line in the text that names a part which was not read. "Written" text is stored as characters,
unlike the text in a scan. "Annotations" are what was added to a page later, such as a form's values or a stamp.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from ml.corpus.documents.limits import require_few_pages
from ml.corpus.documents.notices import PART_OF_DOCUMENT, unread_notice
from ml.corpus.documents.pdf_annotations import annotations_of
from ml.corpus.documents.pdf_backgrounds import is_background
from ml.corpus.documents.pdf_check_boxes import drawn_check_boxes
from ml.corpus.documents.pdf_drawing import Drawing, Rectangle, drawing_of
from ml.corpus.documents.pdf_text import written_text
from ml.corpus.documents.pictures import is_large_picture, picture_text

_POINTS_TO_AN_INCH = 72
_DOTS_TO_AN_INCH = 300
_MOST_DOTS_TO_A_SIDE = 5000
# A fax line, a page number or an archive's stamp lies within this share of the top or bottom of the page.
_MARGIN = 0.12
# A strip of this size, such as a few lines clipped from a report, is wider than a signature.
_LEAST_STRIP_WIDTH = 5 * _POINTS_TO_AN_INCH
_LEAST_STRIP_HEIGHT = 0.75 * _POINTS_TO_AN_INCH
# Some printers draw letters as shapes, which leaves a page with no text.
_LEAST_SHAPES_OF_A_PICTURE = 20


def pdf_text(data: bytes) -> str:
    """Return the text of a PDF's pages, with a notice for each part that is not read."""
    with closing(pypdfium2.PdfDocument(data)) as pdf:
        require_few_pages(len(pdf))
        # Such a form keeps its content in XML, and not on its pages.
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            return unread_notice(PART_OF_DOCUMENT, "a form that only Adobe Reader shows")
        # This sets `pdf.formenv`, the handle through which the fields of any form are read.
        pdf.init_forms()
        parts = [part for part in _page_parts(pdf) if part.strip()]
        if pdf.count_attachments():
            parts.append(unread_notice(PART_OF_DOCUMENT, "an embedded file"))
    return "\n\n".join(parts)


def _page_parts(pdf: Any) -> Iterator[str]:
    """Yield each page's written text, then the text of any scan on it, then notices of its unread annotations."""
    for number, page in enumerate(pdf, 1):
        with closing(page):
            text_page = page.get_textpage()
            drawing = drawing_of(page)
            annotations = annotations_of(page, pdf.formenv)
            # Drawn check boxes are looked for only on a page with written text. A square under a form's field is
            # skipped, since the field gives its value.
            if drawing.text_objects:
                squares = [square for square in drawing.squares if not annotations.covers(square)]
                annotations.values += drawn_check_boxes(page, text_page, squares)
            text = written_text(text_page, drawing, annotations)
            yield text
            place = _place_of_picture(page, text_page, drawing, has_text=bool(text.strip()), page_number=number)
            if place:
                # This gives the recognized text or a notice.
                yield picture_text(place, draw=partial(_render_without_text, page, drawing))
            yield from (unread_notice(f"Part of page {number}", description) for description in annotations.unread)


def _place_of_picture(page: Any, text_page: Any, drawing: Drawing, has_text: bool, page_number: int) -> str:
    """Return "Page 3" or "Part of page 3" if words may be in a picture there, or "" if its text is all there is.

    `has_text` says whether any written text or form's value was read from the page.
    """
    if not has_text:
        shows_something = drawing.pictures or drawing.shape_count >= _LEAST_SHAPES_OF_A_PICTURE
        return f"Page {page_number}" if shows_something else ""
    whole = Rectangle(*page.get_bbox())
    area = _area_of_unread_pictures(page, text_page, drawing, whole)
    if not area:
        return ""
    return f"Page {page_number}" if area >= whole.area / 2 else f"Part of page {page_number}"


def _area_of_unread_pictures(page: Any, text_page: Any, drawing: Drawing, whole: Rectangle) -> float:
    """Add up the area, in square points, of the pictures that may hold words which the page's text lacks.

    `whole` is the page's rectangle. Only text outside the top and bottom margins can show that a picture has been
    read, since a scan may have a fax line or a page number written there.
    """
    body = whole._replace(bottom=whole.bottom + _MARGIN * whole.height, top=whole.top - _MARGIN * whole.height)
    area = 0.0
    for picture in drawing.pictures:
        is_large = is_large_picture(picture.width / _POINTS_TO_AN_INCH, picture.height / _POINTS_TO_AN_INCH)
        if is_large or _is_a_strip_in_the_body(text_page, picture, body, whole):
            part_in_body = picture.intersection(body)
            # A scanner that recognizes text lays it invisibly over the picture.
            was_recognized = any(part_in_body.overlaps(box) for box in drawing.invisible_text.values())
            if not (was_recognized or is_background(page, text_page, part_in_body)):
                area += picture.area
    return area


def _is_a_strip_in_the_body(text_page: Any, picture: Rectangle, body: Rectangle, whole: Rectangle) -> bool:
    """Tell whether a picture is a wide, low clipping in the `body`, which is the `whole` page less its margins.

    A letterhead has the same shape, but lies mostly in a margin or has no text above it.
    """
    if picture.width < _LEAST_STRIP_WIDTH or picture.height < _LEAST_STRIP_HEIGHT:
        return False
    area_above = whole._replace(bottom=picture.top)
    return body.holds_middle_of(picture) and bool(text_page.get_text_bounded(*area_above).strip())


def _render_without_text(page: Any, drawing: Drawing) -> Image.Image:
    """Render the page as a picture without its written text, which has been read already.

    The text stays switched off afterward in any later rendering of this page.
    """
    for text_object in drawing.text_objects:
        raw.FPDFPageObj_SetIsActive(text_object, False)
    scale = min(_DOTS_TO_AN_INCH / _POINTS_TO_AN_INCH, _MOST_DOTS_TO_A_SIDE / max(page.get_size()))
    return page.render(scale=scale, grayscale=True, draw_annots=False, may_draw_forms=False).to_pil()
