"""A network together with the words and codes it was built for, and its folder on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ml import artifacts
from ml.corelation.labels import MAX_DISTANCE, Label, edge_types
from ml.corelation.network import Codes, CoRelation
from ml.corelation.settings import Settings
from ml.corelation.vocabulary import Vocabulary

KIND = "corelation"


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class CodingModel:
    def __init__(self, settings: Settings, vocabulary: Vocabulary, labels: list[Label], majors: list[Label]) -> None:
        self.settings, self.vocabulary, self.labels, self.majors = settings, vocabulary, labels, majors
        self.threshold = 0.5
        self.figures: dict[str, Any] = {}
        self.device = best_device()
        self.network = CoRelation(settings, len(vocabulary), MAX_DISTANCE + 1).to(self.device)
        self.edge_types = torch.from_numpy(edge_types(labels, majors)).to(self.device)
        self._label_tokens, self._major_tokens = self._tokens(labels), self._tokens(majors)

    def encode_labels(self, indices: Iterable[int] | None = None) -> Codes:
        tokens = self._label_tokens
        return self.network.encode_codes(tokens if indices is None else [tokens[index] for index in indices])

    def encode_other(self, labels: Sequence[Label]) -> Codes:
        """The network knows a code only by its words, so these need not be its own."""
        return self.network.encode_codes(self._tokens(labels))

    def encode_majors(self) -> Codes:
        return self.network.encode_codes(self._major_tokens)

    def _tokens(self, labels: Sequence[Label]) -> list[list[tuple[int, ...]]]:
        limit = self.settings.synonym_tokens
        return [[tuple(self.vocabulary.encode(text)[:limit]) for text in label.descriptions] for label in labels]

    def save(self, folder: Path) -> None:
        description = {
            "settings": asdict(self.settings),
            "threshold": self.threshold,
            "figures": self.figures,
            "vocabulary": self.vocabulary.words,
            "labels": [asdict(label) for label in self.labels],
            "majors": [asdict(label) for label in self.majors],
        }
        weights = {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        artifacts.save(folder, KIND, description, weights)

    @classmethod
    def load(cls, folder: Path) -> "CodingModel":
        description, weights = artifacts.load(folder, KIND)
        model = cls(
            Settings(**description["settings"]),
            Vocabulary(description["vocabulary"]),
            [Label(**label) for label in description["labels"]],
            [Label(**label) for label in description["majors"]],
        )
        model.threshold, model.figures = description["threshold"], description["figures"]
        model.network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return model
