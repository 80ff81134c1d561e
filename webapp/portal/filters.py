"""How figures are written on every page."""

from collections.abc import Mapping
from typing import Any

from django import template

from ml.evaluation.intervals import wilson

register = template.Library()


@register.filter
def percent(share: float | None, places: int = 0) -> str:
    """Only all or none reads as 100% or 0%."""
    if share is None:
        return "–"
    step = 10**-places
    value = round(100 * share, places)
    if 0 < share < 1 and value in (0, 100):
        return f"<{step:g}%" if value == 0 else f">{100 - step:g}%"
    return f"{value:.{places}f}%"


@register.filter
def out_of(count: int, total: int) -> str:
    """A proportion with its counts and 95% interval: "95% (19 of 20; 76–99%)"."""
    if not total:
        return "–"
    low, high = wilson(count, total)
    return f"{percent(count / total)} ({count:,} of {total:,}; {low * 100:.0f}–{high:.0%})"


@register.filter
def estimate(figure: Mapping[str, Any], as_percent: bool = False) -> str:
    """A coefficient with its interval, or the reason that there is none."""
    if figure["value"] is None:
        return figure["reason"].partition(":")[0].capitalize()
    value, interval = figure["value"], figure["interval"]
    if as_percent:
        return percent(value) + (f" ({interval[0] * 100:.0f}–{interval[1]:.0%})" if interval else "")
    return f"{value:.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


@register.filter
def time_left(seconds: float) -> str:
    if seconds < 55:
        return "under a minute left"
    minutes = round(seconds / 60)
    return f"about {minutes} min left" if minutes < 120 else f"about {round(minutes / 60)} hours left"
