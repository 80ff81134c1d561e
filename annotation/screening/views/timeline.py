"""A patient's notes in date order, as each of the abstractors' desks shows them, a page at a time.

A desk is the page on which an abstractor reads a patient's notes and decides. A mention is one place where a note has
one of the study's terms, and the study's spotter finds them. A flag's reasons are the features that the model weighed
most.
"""

from collections import Counter
from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render

from annotation.screening.criteria.of_patient import value_highlights
from annotation.screening.forms import MoreNotesForm
from annotation.screening.highlights import mention_highlights, reason_highlights
from annotation.screening.models import Result
from annotation.screening.note_texts import NoteTexts
from annotation.screening.outline import RecordOutline
from annotation.screening.paging import NotePages
from annotation.studies.models import Study
from ml.corpus.documents.notices import has_an_unread_part
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import User
from webapp.audit.actions import written_together
from webapp.forms import cleaned_data_or_refuse
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight, OpenNote, open_note

_SHORTEST_WORD = 3
_MENTIONS_LISTED = 6  # for each note


class MentionCount(NamedTuple):
    """How often a note has one term in one context."""

    words: str
    context: str  # such as "negated", or empty
    times: int


class TimelineEntry(NamedTuple):
    """One note on the timeline."""

    opened: OpenNote
    flag: Result | None  # what screening made of it, if it is flagged
    mentions: list[MentionCount]
    is_evidence: bool

    @property
    def has_unread_part(self) -> bool:
        """Say whether the note has a page or a part of a document that the import could not read."""
        return has_an_unread_part(self.opened.note.text)

    @property
    def weighty_words(self) -> list[str]:
        """Return the labels of what the classifier weighed most, each once.

        Those in a context such as "negated" are left out, and so are very short ones, such as the unit "mg".
        """
        reasons = self.flag.reasons if self.flag else []
        labels = (reason["label"] for reason in reasons if not reason.get("context"))
        return list(dict.fromkeys(label for label in labels if len(label) >= _SHORTEST_WORD))


class DeskNotes(NamedTuple):
    """What one desk offers of a patient's notes."""

    pages: NotePages
    texts: NoteTexts
    outline: RecordOutline | None  # An audit has none, as it shows no flags, and shows notes as they were at its draw.
    evidence_ids: Collection[int]  # of the notes that start out checked as evidence of a case
    more_url: str  # where the page asks for more of them


def first_page_context(request: SignedInRequest, study: Study, offered: DeskNotes) -> dict[str, Any]:
    """Open the first page of notes, and return the context for the timeline and the reading pane.

    It has all the checked evidence, which a save would otherwise drop. A desk that is opened again names, in `also`,
    the notes that were on its screen.
    """
    also_ids = cleaned_data_or_refuse(MoreNotesForm(request.GET))["also"] if "also" in request.GET else []
    note_ids = offered.pages.first_page([*offered.evidence_ids, *also_ids])
    return _page_context(request.user, study, offered, note_ids) | {"paging": offered.pages.progress(note_ids)}


def reply_with_more_notes(
    request: SignedInRequest, study: Study, offered: DeskNotes, context: dict[str, Any]
) -> HttpResponse:
    """Open the notes that the desk asks for, and reply with what its script adds to the page."""
    sent = cleaned_data_or_refuse(MoreNotesForm(request.POST))
    shown_ids = set(sent["shown"])
    if sent["also"]:
        note_ids = offered.pages.offered_among(sent["also"]) - shown_ids
    else:
        note_ids = offered.pages.next_page(shown_ids, of_others=sent["of_others"])
    page = _page_context(request.user, study, offered, note_ids)
    paging = offered.pages.progress(shown_ids | note_ids)
    return render(request, "screening/more_notes.html", context | page | {"paging": paging, "is_later_page": True})


def _page_context(user: User, study: Study, offered: DeskNotes, note_ids: set[int]) -> dict[str, Any]:
    """Open the notes, which audits their reading, and return them as the templates take them."""
    outline = offered.outline
    out_of_date_ids = note_ids - outline.current_ids if outline else set()
    flagged_ids = note_ids & outline.flagged_ids if outline else set()
    flags = Result.objects.filter(study=study, note__in=flagged_ids).defer("sightings")
    flag_by_note_id = {flag.note_id: flag for flag in flags}
    # A version that no longer stands comes last and has no highlights, so that the page never opens on it.
    notes = sorted(
        offered.texts.fetch(note_ids).values(),
        key=lambda note: (note.pk in out_of_date_ids, note.date or date.max, note.pk),
    )
    spotter = study.spotter
    entries = []
    with written_together():
        for note in notes:
            flag = flag_by_note_id.get(note.pk)
            reading = offered.texts.reading_of(note)
            terms = [] if note.pk in out_of_date_ids else mention_highlights(note, spotter, reading)
            values = [] if note.pk in out_of_date_ids else _value_highlights(study, note, outline)
            reasons = reason_highlights(flag.reasons if flag else [], beside_terms=bool(terms or values))
            opened = open_note(user, note, terms + values + reasons)
            mentions = _commonest_mentions(note, terms)
            entries.append(TimelineEntry(opened, flag, mentions, is_evidence=note.pk in offered.evidence_ids))
    return {
        "timeline": entries,
        "notes": [entry.opened for entry in entries],
        "note": _note_for_banner(notes),
        "shown_ids": note_ids,
        # A decision is made on the current notes, and not on any out-of-date version that is shown beside them.
        "seen_ids": sorted(note_ids - out_of_date_ids),
        "flagged_ids": sorted(flagged_ids),
        "more_url": offered.more_url,
    }


def _value_highlights(study: Study, note: Note, outline: RecordOutline | None) -> list[Highlight]:
    """Highlight what the study's criteria ask about. The note is read for that only if screening has not done so."""
    sightings = outline.sightings_in(note.pk) if outline else None
    if sightings is None:
        sightings = study.criteria_reader.read(note.text, note.date)
    return value_highlights(sightings)


def _commonest_mentions(note: Note, terms: list[Highlight]) -> list[MentionCount]:
    """Count the highlighted terms by wording and context. Capitals are ignored, and the first spelling is shown."""
    first_spellings: dict[str, str] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for term in terms:
        words = " ".join(note.text[term.start : term.end].split())
        spelling = first_spellings.setdefault(words.lower(), words)
        counts[spelling, term.label] += 1
    return [MentionCount(words, context, times) for (words, context), times in counts.most_common(_MENTIONS_LISTED)]


def _note_for_banner(notes: list[Note]) -> Note | None:
    """Return the latest current note, or failing that the latest of any. The patient's banner is drawn from it."""
    preferred = [note for note in notes if note.is_current] or notes
    return preferred[-1] if preferred else None
