"""Recall against notes to read, laid out for an SVG of 560 by 300."""

import math
from collections.abc import Mapping
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 56, 530, 24, 250


def recall_chart(figures: Mapping[str, Any], notes: int) -> dict[str, Any]:
    """Targets that come to the same threshold share a dot, which stands for the highest of them."""
    points = [point | {"notes": round(point["share_flagged"] * notes)} for point in figures["curve"]]
    spotter = figures["term_spotter"]
    step = _round_step(max(1, *(point["notes"] for point in points)) / 4)
    lowest = min(0.9, max(0, math.floor(10 * spotter["recall"] - 0.2)) / 10)

    def place(count: float, recall: float) -> dict[str, int]:
        height = (recall - lowest) / (1 - lowest)
        return {"x": round(LEFT + (RIGHT - LEFT) * count / (4 * step)), "y": round(BOTTOM - (BOTTOM - TOP) * height)}

    placed = [point | place(point["notes"], point["recall"]) for point in points]
    recalls = [lowest + (1 - lowest) * part / 5 for part in range(6)]
    return {
        "points": placed,
        "dots": list({point["threshold"]: point for point in placed}.values()),
        "terms": spotter | place(spotter["share_flagged"] * notes, spotter["recall"]),
        "across": [(place(step * part, 1)["x"], step * part) for part in range(5)],
        "up": [(place(0, recall)["y"], recall) for recall in recalls],
    }


def _round_step(least: float) -> int:
    power = 10 ** max(0, math.floor(math.log10(least)))
    return next(size * power for size in (1, 2, 3, 5, 10) if size * power >= least)
