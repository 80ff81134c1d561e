"""A training's curves, each laid out for an SVG of 560 by 260."""

from collections.abc import Mapping, Sequence
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 56, 530, 30, 210


def plots(curve: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    if not curve:
        return {}
    worst = max(point["loss"] for point in curve) or 1
    return {
        "curve": curve,
        "plots": [
            _plot(curve, "loss", "Error on the training encounters (lower is better)", worst),
            _plot(curve, "map", "Ranking of the held-out encounters’ codes (1 is perfect)", 1),
        ],
    }


def _plot(curve: Sequence[Mapping[str, float]], figure: str, title: str, most: float) -> dict[str, Any]:
    def x(passes: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * passes / curve[-1]["passes"])

    def y(value: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * value / most)

    return {
        "title": title,
        "points": [(x(point["passes"]), y(point[figure])) for point in curve],
        "across": [(x(passes), passes) for passes in (0, curve[-1]["passes"] / 2, curve[-1]["passes"])],
        "up": [(y(most * part / 4), f"{most * part / 4:.2g}") for part in range(5)],
    }
