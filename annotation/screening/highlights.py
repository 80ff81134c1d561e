"""What a page marks in a note to say why it was flagged."""

from collections.abc import Iterable, Mapping
from typing import Any

from ml.screening.spotter import Spotter
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight


def mention_highlights(note: Note, spotter: Spotter) -> list[Highlight]:
    return [
        Highlight(*span, label=", ".join(found.contexts + ["left out"] * (found.section in spotter.sections_left_out)))
        for span, found in spotter.mentions(note.text)
    ]


def reason_highlights(reasons: Iterable[Mapping[str, Any]], *, beside_terms: bool) -> list[Highlight]:
    """Where a note has terms, the keys that step through the highlights pass over these."""
    key = "aside" if beside_terms else "reason"
    return [Highlight(start, end, key) for reason in reasons for start, end in reason["spans"]]
