"""Recognizing the text of scans and other pictures with Tesseract, an OCR program that may not be installed.

Each picture gives a "notice": a bracketed line that says that it was recognized by machine, or was not read. `place`
says where it is, as in "Page 2".
"""

import io
import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from functools import partial
from itertools import count, groupby, pairwise
from statistics import median
from typing import NamedTuple

from PIL import Image, ImageOps

from ml.corpus.documents.limits import allow_more_time, require_few_pages
from ml.corpus.documents.notices import PART_OF_DOCUMENT, unread_notice, with_recognized_notice

MAX_RECOGNIZED_PAGES = 200
MAX_TESSERACT_SECONDS = 60  # of processor time, so that a busy machine reads what an idle one does
MAX_PIXELS = 80_000_000
LEAST_SQUARE_INCHES = 12
_LEAST_INCHES = 2
# Tesseract rates each word from 0 to 100.
_LEAST_CONFIDENCE = 70
# A document has a limit on processor time. Each picture earns this much more, so that a long scan is not refused.
_DRAWING_SECONDS = 2
_FORMATS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP")
_DAMAGE_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
# This is a page segmentation mode. Tesseract's own way to turn a page also parts its columns, which takes a form's
# answers from their questions, so we try each rotation ourselves.
_AS_ONE_BLOCK = "6"
_ROTATIONS_TO_TRY = (0, 180, 90, 270)
# A process reads one document at a time, so one count covers its pictures and those of any file inside it.
_picture_numbers = count(1)


class _RecognizedWord(NamedTuple):
    """A word that Tesseract found, with its place and size in pixels."""

    line: tuple[str, ...]  # the numbers of its block, paragraph and line
    left: int
    width: int
    height: int
    confidence: float
    text: str


def restart_picture_count() -> None:
    """Begin a new document, of which only the first `MAX_RECOGNIZED_PAGES` pictures are read."""
    global _picture_numbers
    _picture_numbers = count(1)


def is_large_picture(width_inches: float, height_inches: float) -> bool:
    """Tell whether a picture is large enough to hold part of the note, unlike a logo, letterhead or signature."""
    return min(width_inches, height_inches) >= _LEAST_INCHES and width_inches * height_inches >= LEAST_SQUARE_INCHES


def picture_file_text(data: bytes) -> str:
    """Return the text of each page of a scan or fax. Only in a TIFF are the further frames pages."""
    try:
        picture = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        return _too_many_pixels("Page 1")
    page_count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    require_few_pages(page_count)
    pages = []
    for number in range(1, page_count + 1):
        picture.seek(number - 1)
        pages.append(_frame_text(f"Page {number}", picture))
    return "\n\n".join(pages)


def embedded_picture_text(data: bytes) -> str:
    """Return the text of a picture inside a document, or a notice if it cannot be read."""
    try:
        return _frame_text(PART_OF_DOCUMENT, Image.open(io.BytesIO(data), formats=_FORMATS))
    except _DAMAGE_ERRORS:
        return unread_notice(PART_OF_DOCUMENT, "a picture")


def embedded_picture_size(data: bytes) -> tuple[int, int]:
    """Return a picture's width and height in pixels, or zeros if it cannot be opened."""
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS).size
    except _DAMAGE_ERRORS:
        return 0, 0


def picture_text(place: str, draw: Callable[[], Image.Image]) -> str:
    """Return a picture's recognized text under its notice, or a notice that it was not read.

    `draw` makes the picture. That is costly, so it is called only if the picture is to be read.
    """
    tesseract = shutil.which("tesseract")
    if not tesseract:
        return unread_notice(place, "a picture")
    if next(_picture_numbers) > MAX_RECOGNIZED_PAGES:
        return unread_notice(place, f"a picture past the limit of {MAX_RECOGNIZED_PAGES} in a document")
    allow_more_time(_DRAWING_SECONDS)
    picture = draw().convert("L")  # to shades of gray
    deadline = _seconds_used_by_tesseract() + MAX_TESSERACT_SECONDS
    for degrees in _ROTATIONS_TO_TRY:
        try:
            turned = picture.rotate(degrees, expand=True)
            words = _recognized_words(tesseract, turned, seconds=deadline - _seconds_used_by_tesseract())
        except TimeoutError:
            return unread_notice(place, f"a picture that takes more than the limit of {MAX_TESSERACT_SECONDS} seconds")
        if _is_legible(words):
            return with_recognized_notice(place, _join_into_lines(words))
        # Text at the wrong angle still gives stray letters. A picture that gives none has no text at any angle.
        if not words:
            break
    return unread_notice(place, "a picture")


def _frame_text(place: str, picture: Image.Image) -> str:
    """Return the text of a picture's current frame, such as a TIFF's page. One with too many pixels gives a notice."""
    if picture.width * picture.height > MAX_PIXELS:
        return _too_many_pixels(place)
    return picture_text(place, partial(_as_displayed, picture))


def _too_many_pixels(place: str) -> str:
    return unread_notice(place, f"a picture past the limit of {MAX_PIXELS:,} pixels")


def _as_displayed(picture: Image.Image) -> Image.Image:
    """Return a picture as a viewer shows it: upright, on white, and in its true proportions."""
    horizontal_dpi, vertical_dpi = picture.info.get("dpi", (0, 0))
    displayed = ImageOps.exif_transpose(picture)
    if displayed.has_transparency_data:
        displayed = Image.alpha_composite(Image.new("RGBA", displayed.size, "white"), displayed.convert("RGBA"))
    # A fax's pixels may be twice as tall as they are wide.
    if vertical_dpi and 1.5 < horizontal_dpi / vertical_dpi < 2.5:
        return displayed.convert("L").resize((displayed.width, displayed.height * 2))
    return displayed


def _seconds_used_by_tesseract() -> float:
    """Return the processor time of all this process's children that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def _recognized_words(tesseract: str, picture: Image.Image, seconds: float) -> list[_RecognizedWord]:
    """Run the program at `tesseract`, and return the words it finds, or none if it fails.

    Raise TimeoutError if it needs more than `seconds` of processor time.
    """
    if seconds <= 0:
        raise TimeoutError
    # Tesseract is given only plain pixels, as it takes input that is not a picture for a list of files to open.
    pixels = io.BytesIO()
    picture.save(pixels, "PPM")
    command = [tesseract, "stdin", "stdout", "-l", "eng", "--psm", _AS_ONE_BLOCK, "tsv"]
    # The timer is set in the new process, which SIGPROF ends when it runs out.
    start_timer = partial(signal.setitimer, signal.ITIMER_PROF, seconds)
    finished = subprocess.run(command, input=pixels.getvalue(), capture_output=True, preexec_fn=start_timer)
    if finished.returncode == -signal.SIGPROF:
        raise TimeoutError
    if finished.returncode:
        return []
    # The output is a table with a header. It also has rows for blocks, paragraphs and lines, which have no text.
    rows = (line.split("\t") for line in finished.stdout.decode(errors="replace").splitlines()[1:])
    return [
        _RecognizedWord((block, paragraph, line), int(left), int(width), int(height), float(confidence), text)
        for _level, _page, block, paragraph, line, _word, left, _top, width, height, confidence, text in rows
        if text.strip()
    ]


def _is_legible(words: list[_RecognizedWord]) -> bool:
    """Tell whether the words are print, and not the stray letters found in photographs, tracings and handwriting."""
    # Words of one or two characters are often specks, so they do not count.
    confidences = [word.confidence for word in words if sum(map(str.isalnum, word.text)) >= 3]
    return bool(confidences) and median(confidences) >= _LEAST_CONFIDENCE


def _join_into_lines(words: list[_RecognizedWord]) -> str:
    return "\n".join(_join_line(list(line)) for _, line in groupby(words, lambda word: word.line))


def _join_line(words: list[_RecognizedWord]) -> str:
    """Join the words, with a tab at each gap that is wide enough to part two columns."""
    wide_gap = 3 * median(word.height for word in words)
    pieces = [words[0].text]
    for before, word in pairwise(words):
        gap = word.left - before.left - before.width
        pieces.append("\t" if gap > wide_gap else " ")
        pieces.append(word.text)
    return "".join(pieces)
