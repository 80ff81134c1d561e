"""Training on demand: every case, a draw of the other notes, and a threshold from out-of-fold scores."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from ml.corpus.notes import NoteRecord
from ml.errors import InputError
from ml.evaluation import binary
from ml.progress import Progress, silent
from ml.screening.classifiers import CLASSIFIERS
from ml.screening.features import ANY_TERM, build_vocabulary, extract, vectorise
from ml.screening.model import ScreeningModel
from ml.text.phrases import PhraseMatcher

NEGATIVES_PER_POSITIVE = 1.6
FOLDS = 5

K = TypeVar("K")


@dataclass(frozen=True)
class TrainingSet:
    positives: Sequence[NoteRecord]
    negatives: Sequence[NoteRecord]
    all_negatives: int  # how many the drawn negatives stand for


def draw_negatives(negatives: Sequence[K], positives: int, seed: int = 0) -> list[K]:
    return random.Random(seed).sample(negatives, min(len(negatives), round(positives * NEGATIVES_PER_POSITIVE)))


def train(
    data: TrainingSet, terms: Sequence[str], recall: float, progress: Progress = silent
) -> dict[str, ScreeningModel]:
    """One model for each classifier, with figures from folds that keep a patient's notes together."""
    _check_size(data)
    notes = [*data.positives, *data.negatives]
    labels = np.arange(len(notes)) < len(data.positives)
    matcher = PhraseMatcher(terms)
    features = []
    for done, note in enumerate(notes):
        progress(0.5 * done / len(notes), "Reading the coded notes")
        features.append(extract(note, matcher))
    held_out = _out_of_fold_scores(features, labels, [note.patient_id for note in notes], progress)

    vocabulary = build_vocabulary(features)
    vectors = vectorise(features, vocabulary)
    spotted = np.array([ANY_TERM in found for found in features])
    weight = data.all_negatives / len(data.negatives)
    models = {}
    for name, fit in CLASSIFIERS.items():
        scores = held_out[name]
        # A case with a term is caught at any threshold. A note that the classifier calls a case always passes.
        threshold = min(0.0, binary.threshold_for_recall(np.where(spotted, np.inf, scores)[labels], recall))
        figures: dict[str, Any] = {
            "target_recall": recall,
            "positives": len(data.positives),
            "negatives": len(data.negatives),
            "all_negatives": data.all_negatives,
            "features": dict(Counter(feature.partition(":")[0] for feature in vocabulary)),
            "flags": binary.figures((scores >= threshold) | spotted, labels, weight),
            "default_cut": binary.figures(scores > 0, labels, weight),
            "term_spotter": binary.figures(spotted, labels, weight),
        }
        models[name] = ScreeningModel(name, list(terms), vocabulary, fit(vectors, labels), threshold, figures)
    return models


def _check_size(data: TrainingSet) -> None:
    cases, others = ({note.patient_id for note in notes} for notes in (data.positives, data.negatives))
    if min(len(cases), len(others)) < FOLDS:
        raise InputError(
            f"Training needs at least {FOLDS} patients who are cases and {FOLDS} who are not. "
            f"Cases: {len(cases)} patients. Not cases: {data.all_negatives} notes."
        )


def _out_of_fold_scores(
    features: Sequence[Counter[str]], labels: np.ndarray, patients: Sequence[str], progress: Progress
) -> Mapping[str, np.ndarray]:
    scores = {name: np.zeros(len(labels)) for name in CLASSIFIERS}
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(labels, labels, patients)
    for done, (training, held_out) in enumerate(folds):
        progress(0.5 + 0.5 * done / FOLDS, f"Checking on held-out patients, part {done + 1} of {FOLDS}")
        vocabulary = build_vocabulary(features[index] for index in training)
        if not vocabulary:
            raise InputError("The labelled notes have no words in common to learn from.")
        vectors = vectorise(features, vocabulary)
        for name, fit in CLASSIFIERS.items():
            scores[name][held_out] = fit(vectors[training], labels[training]).score(vectors[held_out])
    return scores
