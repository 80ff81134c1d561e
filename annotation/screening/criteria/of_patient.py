"""One patient's criteria, each with its verdict and evidence, as `screening/criteria_of_patient.html` shows them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from annotation.screening.criteria.records import facts_of_outline
from annotation.screening.note_texts import NoteTexts
from annotation.screening.outline import RecordOutline
from annotation.studies.models import Study
from ml.criteria.criteria import LIST_NAMES
from ml.criteria.facts import Sightings, Verdict
from ml.criteria.judging import CriterionEvidence, Judgment, assess
from ml.criteria.kinds import GroupCriterion
from webapp.accounts.models import User
from webapp.notes import readings
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight

LIST_TITLES = {"flags": "Also flags", "include": "Include", "exclude": "Exclude"}
_LONGEST_QUOTE = 60


class ShownEvidence(NamedTuple):
    """A short quote, or words such as a code or an age."""

    words: str
    note_id: int | None = None  # of a note on the page that the words belong with
    span: str = ""  # where a quote is, as "note-start-end", which the desk's script selects


class CriterionRow(NamedTuple):
    """One criterion of one patient. A group's members follow it."""

    sentence: str
    verdict: Verdict
    rules_out: bool
    evidence: list[ShownEvidence]
    depth: int  # how many groups it is inside


def criteria_of_patient(
    study: Study, outline: RecordOutline, texts: NoteTexts, user: User, shown_note_ids: Collection[int]
) -> dict[str, list[CriterionRow]]:
    """Return the rows of each list that has any, by its title. The caller has checked that the user is not blind.

    `shown_note_ids` are the notes on the page. Quoting from any other note is audited here.
    """
    criteria = study.parsed_criteria
    if not criteria:
        return {}
    assessment = assess(criteria, facts_of_outline(study, criteria, outline))
    listed = {name: list(_with_depths(getattr(assessment, name), shown_note_ids)) for name in LIST_NAMES}
    evidence = [each for rows in listed.values() for judgment, _ in rows for each in judgment.evidence]
    notes = texts.fetch(each.note_id for each in evidence if each.span and each.note_id)
    unshown = [note for note in notes.values() if note.pk not in shown_note_ids]
    readings.record_notes_shown("note.search", user, study.project_id, unshown)

    definitions = study.value_definitions
    rules_out = {"include": Verdict.NOT_MET, "exclude": Verdict.MET}
    rows_by_title: dict[str, list[CriterionRow]] = {}
    for name, judgments in listed.items():
        for judgment, depth in judgments:
            criterion = judgment.criterion
            row = CriterionRow(
                sentence=criterion.heading
                if isinstance(criterion, GroupCriterion)
                else criterion.sentence(definitions),
                verdict=judgment.verdict,
                rules_out=depth == 0 and judgment.verdict == rules_out.get(name),
                evidence=[_as_shown(each, notes, shown_note_ids) for each in judgment.evidence],
                depth=depth,
            )
            rows_by_title.setdefault(LIST_TITLES[name], []).append(row)
    return rows_by_title


def value_highlights(sightings: Sightings) -> list[Highlight]:
    """Highlight the values and mentions in a note that a study's criteria ask about."""
    mentions = [Highlight(mention.start, mention.end) for mention in sightings.mentions]
    return mentions + [Highlight(value.start, value.end) for value in sightings.values]


def _with_depths(
    judgments: Iterable[Judgment], shown_note_ids: Collection[int], depth: int = 0
) -> Iterator[tuple[Judgment, int]]:
    """Yield each judgment, with only the evidence to show, and then its members."""
    for judgment in judgments:
        yield judgment._replace(evidence=_best_of(judgment.evidence, shown_note_ids)), depth
        yield from _with_depths(judgment.members, shown_note_ids, depth + 1)


def _best_of(evidence: Sequence[CriterionEvidence], shown_note_ids: Collection[int]) -> tuple[CriterionEvidence, ...]:
    """Return the latest piece of evidence that is on the page, or else the latest of all. There is room for one."""
    on_the_page = [each for each in evidence if each.note_id in shown_note_ids]
    return tuple((on_the_page or evidence)[-1:])


def _as_shown(evidence: CriterionEvidence, notes: Mapping[int, Note], shown_note_ids: Collection[int]) -> ShownEvidence:
    if evidence.span is None or evidence.note_id is None:
        note_id = evidence.note_id if evidence.note_id in shown_note_ids else None
        return ShownEvidence(evidence.words or "Its evidence", note_id)
    start, end = evidence.span
    quote = " ".join(notes[evidence.note_id].text[start:end].split())
    if len(quote) > _LONGEST_QUOTE:
        # A value's name is at one end and its number at the other, so the middle goes.
        quote = f"{quote[: _LONGEST_QUOTE // 2]}…{quote[-_LONGEST_QUOTE // 2 :]}"
    return ShownEvidence(quote, span=f"{evidence.note_id}-{start}-{end}")
