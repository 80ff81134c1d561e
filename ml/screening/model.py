"""A trained screener, and its folder on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ml import artifacts
from ml.corpus.notes import NoteRecord
from ml.screening.classifiers import Linear
from ml.screening.features import ANY_TERM, extract, vectorise
from ml.text.phrases import PhraseMatcher

KIND = "screening"


class Screened(NamedTuple):
    score: float
    flagged: bool


@dataclass(frozen=True)
class ScreeningModel:
    classifier: str
    terms: list[str]
    vocabulary: list[str]
    linear: Linear
    threshold: float
    figures: dict[str, Any]

    def screen(self, notes: Sequence[NoteRecord], more_terms: Sequence[str] = ()) -> list[Screened]:
        """A note that mentions a term is flagged whatever its score, because a missed case costs the most.

        `more_terms` flag a note too, and leave its score alone.
        """
        if not notes:
            return []
        own, more = PhraseMatcher(self.terms), PhraseMatcher(set(more_terms) - set(self.terms))
        features = [extract(note, own) for note in notes]
        scores = self.linear.score(vectorise(features, self.vocabulary)).tolist()
        return [
            Screened(score, score >= self.threshold or ANY_TERM in found or bool(more.find(note.text)))
            for note, score, found in zip(notes, scores, features, strict=True)
        ]

    def save(self, folder: Path) -> None:
        fields = ("classifier", "terms", "vocabulary", "threshold", "figures")
        arrays = {"weights": self.linear.weights, "intercept": np.array([self.linear.intercept])}
        artifacts.save(folder, KIND, {name: getattr(self, name) for name in fields}, arrays)

    @classmethod
    def load(cls, folder: Path) -> "ScreeningModel":
        saved, arrays = artifacts.load(folder, KIND)
        linear = Linear(arrays["weights"], float(arrays["intercept"][0]))
        return cls(
            saved["classifier"],
            saved["terms"],
            saved["vocabulary"],
            linear,
            saved["threshold"],
            saved["figures"],
        )
