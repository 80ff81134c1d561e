"""A round's figures laid out for `gold/figures.html`, with each count linked to its notes.

`figures` is what `results.compute_figures` returns. It measures agreement on two scales: the five points that raters
give, and those collapsed to positive, negative and neither. A link's query string is one that `selections.py` reads.

An agreement set is the notes that get a label under one rule: complete agreement, partial agreement, or adjudicated. A
selection is the name of a list of notes, such as "fully_rated", or "paired" for those with at least two ratings.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from annotation.gold.models import Round, RoundKind
from annotation.gold.results import set_titles_of
from ml.evaluation.scale import NEGATIVE, POSITIVE, SCALE

Figures = Mapping[str, Any]

_DARKEST_SHADE = 4  # The stylesheet shades a cell from 0 to this.


class AgreementMeasure(NamedTuple):
    key: str  # in the figures of a scale
    title: str
    selection: str  # names the notes that it is worked out from
    is_percentage: bool = False


_MEASURES = [
    AgreementMeasure("agreement", "Pairs of ratings that agree", "fully_rated", is_percentage=True),
    AgreementMeasure("fleiss_kappa", "Fleiss’ kappa", "fully_rated"),
    AgreementMeasure("gwet_ac1", "Gwet’s AC1", "fully_rated"),
    AgreementMeasure("alpha_nominal", "Krippendorff’s alpha, nominal", "paired"),
    AgreementMeasure("alpha_ordinal", "Krippendorff’s alpha, ordinal", "paired"),
]


class LinkedCount(NamedTuple):
    """A number of notes, and the address of the list of them."""

    notes: int
    url: str


class AgreementSetRow(NamedTuple):
    title: str
    counts: list[LinkedCount]  # of the positive notes, and of the negative


class MeasureRow(NamedTuple):
    measure: AgreementMeasure
    estimates: list[Figures]  # on the five points, and on the collapsed scale
    notes_used: LinkedCount


class ScaleBar(NamedTuple):
    """One rating's part of a stacked bar, placed in percent of the whole bar."""

    value: int
    start: float
    width: float


class ScaleUseRow(NamedTuple):
    """How often one rater gave each point of the scale."""

    rater: str
    counts: list[LinkedCount]
    bars: list[ScaleBar]


class ConfusionCell(NamedTuple):
    linked_count: LinkedCount
    shade: int


class RaterPairTable(NamedTuple):
    """Two raters' ratings of the notes that both rated."""

    raters: list[str]
    rows: dict[int, list[ConfusionCell]]  # by the first rater's value, with a cell for each of the second's
    weighted_kappa: Figures
    shared_notes: LinkedCount


def figures_context(round: Round, figures: Figures, notes_url: str) -> dict[str, Any]:
    """Return the template's context. `notes_url` is the list of notes that each count links to."""
    rater_ids = {rater.name: rater.pk for rater in round.raters.all()}
    scale_use = sorted(figures["scale_use"].items())
    pairs = figures["pairs"]
    return {
        "figures": figures,
        "scale": SCALE.items(),
        "counts": _totals(round, figures, notes_url),
        "sets": _set_rows(round, figures, notes_url),
        "unanimous": [
            _unanimity(figures["five_point"], notes_url, selection="same_rating"),
            _unanimity(figures["collapsed"], notes_url, selection="same_side"),
        ],
        "measures": [_measure_row(measure, figures, notes_url) for measure in _MEASURES],
        "scale_use": [_scale_use_row(name, rater_ids[name], counts, notes_url) for name, counts in scale_use],
        "pairs": [_pair_table(pair, rater_ids, notes_url) for pair in pairs if _count_shared_notes(pair)],
        "pairs_without_overlap": [pair["raters"] for pair in pairs if not _count_shared_notes(pair)],
    }


def _link_count(count: int, notes_url: str, **query: str | int) -> LinkedCount:
    return LinkedCount(count, f"{notes_url}?{urlencode(query)}")


def _totals(round: Round, figures: Figures, notes_url: str) -> dict[str, LinkedCount]:
    """Return the counts that the page gives in sentences, by the name of each one's selection."""
    totals = {
        "all": figures["notes"],
        "fully_rated": figures["fully_rated"],
        # The stored figure takes in the notes that everyone rated indeterminate, which the page shows apart.
        "disputed": figures["disputed"] - figures["all_indeterminate"],
        "all_indeterminate": figures["all_indeterminate"],
        "awaiting_ruling": figures["awaiting_ruling"],
        "changed": round.sample.filter(note__is_current=False).count(),
    }
    return {selection: _link_count(count, notes_url, show=selection) for selection, count in totals.items()}


def _set_rows(round: Round, figures: Figures, notes_url: str) -> list[AgreementSetRow]:
    """Return the size of each agreement set. A practice round has no adjudicator, and so no adjudicated set."""
    rows = []
    for name, title in set_titles_of(round).items():
        if name == "adjudicated" and round.kind == RoundKind.PRACTICE:
            continue
        counts = [_link_count(figures[name][label], notes_url, set=name, label=label) for label in (POSITIVE, NEGATIVE)]
        rows.append(AgreementSetRow(title, counts))
    return rows


def _unanimity(scale_figures: Figures, notes_url: str, selection: str) -> tuple[Figures, LinkedCount]:
    """Return the share of notes on which all raters agree on one scale, and the count of those notes."""
    share = scale_figures["unanimous"]
    # The figure has no count if no note has all of its ratings.
    return share, _link_count(share.get("count", 0), notes_url, show=selection)


def _measure_row(measure: AgreementMeasure, figures: Figures, notes_url: str) -> MeasureRow:
    five_point = figures["five_point"][measure.key]
    collapsed = figures["collapsed"][measure.key]
    notes_used = _link_count(five_point["notes"], notes_url, show=measure.selection)
    return MeasureRow(measure, [five_point, collapsed], notes_used)


def _scale_use_row(rater_name: str, rater_id: int, counts: list[int], notes_url: str) -> ScaleUseRow:
    """Lay out one rater's `counts`, which say how many notes they gave each point of the scale."""
    linked_counts = []
    bars = []
    start = 0.0
    for value, count in zip(SCALE, counts, strict=True):
        linked_counts.append(_link_count(count, notes_url, rater=rater_id, rater_gave=value))
        width = 100 * count / sum(counts)
        bars.append(ScaleBar(value, start, width))
        start += width
    return ScaleUseRow(rater_name, linked_counts, bars)


def _count_shared_notes(pair: Figures) -> int:
    """Count the notes that both of a pair of raters rated, which are those that their kappa is worked out from."""
    return pair["weighted_kappa"]["notes"]


def _pair_table(pair: Figures, rater_ids: Mapping[str, int], notes_url: str) -> RaterPairTable:
    """Lay out a pair's confusion matrix, with each cell shaded by its share of the largest count."""
    first_name, second_name = pair["raters"]
    both_raters = {"rater": rater_ids[first_name], "other": rater_ids[second_name]}
    largest_count = max(max(counts) for counts in pair["confusion"])
    rows = {}
    # The matrix has a row and a column for each point of the scale, which runs from 1 to 5.
    for first_value, counts in enumerate(pair["confusion"], start=1):
        cells = []
        for second_value, count in enumerate(counts, start=1):
            linked = _link_count(count, notes_url, **both_raters, rater_gave=first_value, other_gave=second_value)
            cells.append(ConfusionCell(linked, shade=math.ceil(_DARKEST_SHADE * count / largest_count)))
        rows[first_value] = cells
    shared_notes = _link_count(_count_shared_notes(pair), notes_url, **both_raters)
    return RaterPairTable(pair["raters"], rows, pair["weighted_kappa"], shared_notes)
