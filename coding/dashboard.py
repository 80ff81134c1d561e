"""The lead's dashboard: how the suggestions fared, and how the work went, over the encounters that stand finalized.

Finalizing stores a `CodeDecision` for each code that was assigned or offered. Only an assigned one has a `position`.

A chart is an encounter at the coders' desk, and a version is one of the project's models. A model offers two sorts of
code. Those over its threshold have `suggested` set, and the coder must accept or reject each. The others are shown as
less likely, and need no decision.
"""

from collections import Counter, defaultdict
from statistics import median
from typing import Any, NamedTuple, Self

from django.db.models import Count, F, Max, Q, QuerySet, Sum
from django.db.models.functions import Coalesce, Floor, Least

from coding import queries
from coding.models import CANCEL_AUDIT, Chart, CodeDecision, Step
from webapp.accounts.models import Project, User
from webapp.registry.models import ModelVersion

# These are conditions on a CodeDecision. A missed code is an assigned one that was not suggested over the threshold.
ASSIGNED = Q(position__isnull=False)
SUGGESTED = Q(suggestion__suggested=True)
REJECTED = SUGGESTED & Q(position=None)
_READ_BY_A_MODEL = Q(finalisation__version__isnull=False)
# Where no model had read the encounter, it cannot have missed anything.
MISSED = ASSIGNED & (Q(suggestion=None) | Q(suggestion__suggested=False)) & _READ_BY_A_MODEL

# This is the id of a finalized chart's coder. An audit does not move the chart to its auditor.
FIRST_CODER = Coalesce("finalisation__ended_audit__first__created_by", "finalisation__created_by")
BAND_COUNT = 10
CODES_SHOWN = 10
# The edges of the bar chart, in an SVG of 560 by 260.
LEFT, RIGHT, TOP, BOTTOM = 56, 536, 30, 210
# These are the marks on its axes, each a place and a percentage.
TICKS = {
    "x_ticks": [(LEFT + (RIGHT - LEFT) * percent // 100, percent) for percent in range(0, 101, 20)],
    "y_ticks": [(BOTTOM - (BOTTOM - TOP) * percent // 100, percent) for percent in range(0, 101, 25)],
}


class ProbabilityBand(NamedTuple):
    """The suggestions in one range of probability, with their bar in the chart."""

    low: int  # percent
    high: int
    shown: int
    accepted: int
    x: int
    y: int
    height: int


class CoderWorkload(NamedTuple):
    """How many encounters one coder finalized, and how long they worked."""

    coder_id: int
    name: str
    encounters: int
    total_time: str
    median_time: str  # for one encounter


class DashboardFigures(NamedTuple):
    """The figures of some finalized charts."""

    encounters: int
    assigned: int  # codes, where a model had read the encounter
    suggested: int
    accepted: int
    bands: list[ProbabilityBand]
    missed: list[dict[str, Any]]  # as `_commonest_codes` gives them
    rejected: list[dict[str, Any]]
    coders: list[CoderWorkload]

    @classmethod
    def of(cls, project: Project, viewer: User | None = None) -> "DashboardFigures":
        """Return the figures of the whole project."""
        return figures_of_charts(queries.finalised(viewer, project), version=None)

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        figures = cls(*values)
        return figures._replace(
            bands=list(map(ProbabilityBand._make, figures.bands)), coders=list(map(CoderWorkload._make, figures.coders))
        )


def credited_to(version: ModelVersion | int) -> Q:
    """Match the decisions on this model's suggestions, and on codes that none offered while it was in use."""
    return Q(suggestion__version=version) | Q(suggestion=None, finalisation__version=version)


def figures_of_charts(charts: QuerySet[Chart], version: ModelVersion | None) -> DashboardFigures:
    """Return the figures of these finalized charts. With a version, count only that model's codes."""
    decisions = CodeDecision.objects.filter(finalisation__in=charts.values("finalisation"))
    if version:
        decisions = decisions.filter(credited_to(version))
    totals = decisions.aggregate(
        assigned=Count("pk", filter=ASSIGNED & _READ_BY_A_MODEL),
        suggested=Count("pk", filter=SUGGESTED),
        accepted=Count("pk", filter=SUGGESTED & ASSIGNED),
    )
    return DashboardFigures(
        **totals,
        encounters=charts.count(),
        bands=_count_by_probability(decisions),
        missed=_commonest_codes(decisions, MISSED, out_of=ASSIGNED & _READ_BY_A_MODEL),
        rejected=_commonest_codes(decisions, REJECTED, out_of=SUGGESTED),
        coders=_workloads(charts),
    )


def _count_by_probability(decisions: QuerySet[CodeDecision]) -> list[ProbabilityBand]:
    """Count the codes that were offered, and those that were accepted, in each band of probability that has any.

    The less likely codes count too. A code that the coder neither accepted nor rejected counts as not accepted.
    """
    # A probability of 1 belongs to the top band.
    band_number = Least(Floor(F("suggestion__probability") * BAND_COUNT), float(BAND_COUNT - 1))
    by_band = decisions.exclude(suggestion=None).values(band=band_number)
    bar_width = (RIGHT - LEFT) // BAND_COUNT
    bands = []
    # Counting `position` counts the assigned codes, as it is null for the others.
    for row in by_band.annotate(shown=Count("pk"), accepted=Count("position")).order_by("band"):
        number = int(row["band"])
        height = round((BOTTOM - TOP) * row["accepted"] / row["shown"])
        bands.append(
            ProbabilityBand(
                low=number * 100 // BAND_COUNT,
                high=(number + 1) * 100 // BAND_COUNT,
                shown=row["shown"],
                accepted=row["accepted"],
                x=LEFT + number * bar_width,
                y=BOTTOM - height,
                height=height,
            )
        )
    return bands


def _commonest_codes(decisions: QuerySet[CodeDecision], outcome: Q, out_of: Q) -> list[Any]:
    """Return the codes that most often had this outcome.

    Each row has the `code`, its `name`, the `count` of that outcome, and the `total` that match `out_of`.
    """
    # A code's title may differ between decisions, and `Max` picks one of them.
    counts = decisions.values("system", "code").annotate(
        count=Count("pk", filter=outcome), total=Count("pk", filter=out_of), name=Max("title")
    )
    return list(counts.filter(count__gt=0).order_by("-count", "code")[:CODES_SHOWN])


def _workloads(charts: QuerySet[Chart]) -> list[CoderWorkload]:
    """Return each coder's share of these charts. Time goes to whoever spent it, and a chart to its first coder."""
    chart_counts = Counter(charts.values_list(FIRST_CODER, flat=True).iterator())
    seconds_per_chart: dict[int, list[float]] = defaultdict(list)  # by the coder's id
    # A step is one thing that a coder did to a chart, with the seconds that it took.
    steps = Step.objects.filter(chart__in=charts.values("pk")).exclude(action=CANCEL_AUDIT)
    for row in steps.values("created_by", "chart").annotate(total=Sum("seconds")).iterator():
        seconds_per_chart[row["created_by"]].append(row["total"])
    return [
        CoderWorkload(
            coder_id=coder.pk,
            name=str(coder),
            encounters=chart_counts[coder.pk],
            total_time=_format_duration(sum(seconds_per_chart[coder.pk])),
            median_time=_format_duration(median(seconds_per_chart[coder.pk])),
        )
        for coder in User.objects.filter(pk__in=seconds_per_chart).order_by("name", "pk")
    ]


def _format_duration(total_seconds: float) -> str:
    """Write a time as "2 h 5 min", or under an hour as "4 min 30 s"."""
    total_minutes, seconds = divmod(round(total_seconds), 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {seconds} s"
