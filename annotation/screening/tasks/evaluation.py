from collections.abc import Mapping
from typing import Any

import numpy as np

from annotation.gold.models import GoldSet
from annotation.gold.results import SETS
from annotation.screening.models import Mistake
from ml.evaluation import binary
from ml.evaluation.scale import NEGATIVE, POSITIVE
from ml.screening import comparison
from ml.screening.model import ScreeningModel
from webapp.notes.queries import records


def on_gold_set(gold_set: GoldSet, models: Mapping[str, ScreeningModel]) -> tuple[dict[str, Any], list[Mistake]]:
    """For each of its sets, each classifier's figures: raw, and weighted where the chances of selection are known."""
    rated = list(gold_set.notes.select_related("sampled").order_by("pk"))
    note_ids = [row.sampled.note_id for row in rated]
    called = comparison.calls(models, records(note_ids))
    figures, mistakes = {}, []
    for table in SETS:
        rows = [place for place, row in enumerate(rated) if getattr(row, table) in (POSITIVE, NEGATIVE)]
        labels = np.array([getattr(rated[row], table) == POSITIVE for row in rows], dtype=bool)
        chances = [rated[row].sampled.chance for row in rows]
        weights = 1 / np.array(chances) if all(chances) else None
        results = {
            name: {
                "raw": binary.figures(flagged[rows], labels),
                "weighted": None if weights is None else binary.figures(flagged[rows], labels, weights),
            }
            for name, flagged in called.items()
        }
        figures[table] = {"notes": len(rows), "positives": int(labels.sum()), "results": results}
        mistakes += [
            Mistake(table=table, classifier=name, note_id=note_ids[row], is_case=bool(label))
            for name, flagged in called.items()
            for row, label in zip(rows, labels, strict=True)
            if flagged[row] != label
        ]
    return figures, mistakes
