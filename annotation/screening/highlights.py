"""What a page marks in a note to say why it was flagged."""

from collections.abc import Iterable, Mapping
from typing import Any

from ml.screening.spotter import Spotter
from ml.text.shared import SharedReading
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight


def mention_highlights(note: Note, spotter: Spotter, reading: SharedReading | None = None) -> list[Highlight]:
    """Highlight each mention of the study's terms, labeled with its context, such as "negated" or "left out".

    `spotter` is the study's search for its terms. "Left out" is for a mention in a section that the study skips.
    Give the note's `reading` if other parts of the page read it too.
    """
    parsed = spotter.read_shared(reading) if reading else spotter.read(note.text)
    highlights = []
    for span, mention in spotter.mentions_in(parsed):
        labels = list(mention.contexts)
        if mention.section in spotter.sections_left_out:
            labels.append("left out")
        highlights.append(Highlight(span.start, span.end, label=", ".join(labels)))
    return highlights


def reason_highlights(reasons: Iterable[Mapping[str, Any]], *, beside_terms: bool) -> list[Highlight]:
    """Highlight the words that a model weighed most, from the `reasons` that were stored with its flag.

    `beside_terms` says that the note has highlighted terms too. The model's words then get the key "aside", which makes
    the page skip them when the reader steps from one highlight to the next.
    """
    key = "aside" if beside_terms else "reason"
    return [Highlight(start, end, key) for reason in reasons for start, end in reason["spans"]]
