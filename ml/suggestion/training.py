"""Training the whole pipeline. Each part is fitted on figures from encounters that the part before did not see."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from ml.corelation import training as corelation
from ml.corelation.settings import Settings
from ml.corpus.encounters import CodedText
from ml.evaluation import multilabel
from ml.progress import Progress, part_of, silent
from ml.suggestion.candidates import Note, Proposer, read
from ml.suggestion.history import Historian, Seen
from ml.suggestion.ranker import Ranker, fit_ranker
from ml.suggestion.suggester import Suggester
from ml.suggestion.terms import TermIndex
from ml.suggestion.wordings import bag_of
from ml.terminology.concepts import Terminology

FOLDS = 10
# Past these numbers, more encounters teach only CoRelation.
MOST_FOR_HISTORY, MOST_FOR_RANKER, MOST_FOR_BLEND = 5000, 1500, 500
_FEWEST_OF_A_KIND = 20


def train(
    examples: Sequence[CodedText],
    terminology: Terminology,
    settings: Settings,
    minutes: float | None = None,
    progress: Progress = silent,
) -> Suggester:
    """`minutes` bounds CoRelation's part."""
    training, validation = corelation.split_by_patient(examples, settings)
    terminology = terminology.limited_to({code.system for example in examples for code in example.codes})
    rng = random.Random(settings.seed)
    training = rng.sample(training, min(len(training), MOST_FOR_HISTORY))
    validation = rng.sample(validation, min(len(validation), MOST_FOR_BLEND))
    progress(0, "Reading the terminology")
    index = TermIndex(
        terminology, sorted({(code, bag_of(words)) for each in training + validation for code, words in each.evidence})
    )
    notes, seen = _read(training + validation, index, part_of(progress, 0.02, 0.08))
    historian = Historian(seen, index)
    ranker = _fit_ranker(training, notes, historian, Proposer(terminology, index), part_of(progress, 0.1, 0.1))
    network = corelation.train(examples, terminology, settings, minutes, part_of(progress, 0.2, 0.75))

    suggester = Suggester(terminology, index, historian.of(range(len(training))), ranker, network)
    _fit_blend(suggester, validation, part_of(progress, 0.95, 0.05))
    return replace(suggester, history=historian.of(range(len(seen))))


def _read(examples: Sequence[CodedText], index: TermIndex, progress: Progress) -> tuple[list[Note], list[Seen]]:
    notes, seen = [], []
    for done, example in enumerate(examples):
        progress(done / len(examples), "Finding the terms in the coded encounters")
        note = read(example.text, index)
        marked = {
            (index.numbers[bag], code) for code, words in example.evidence if (bag := bag_of(words)) in index.numbers
        }
        seen.append(Seen(example.codes, {m.term for m in note.matches if m.is_whole}, marked, note.reading.stems))
        notes += [note] * (done < MOST_FOR_RANKER)
    return notes, seen


def _fit_ranker(
    training: Sequence[CodedText], notes: Sequence[Note], historian: Historian, proposer: Proposer, progress: Progress
) -> Ranker | None:
    """Each encounter is judged by the history of other patients, as a new one will be. None if there is too little."""
    fold = {patient: n % FOLDS for n, patient in enumerate(dict.fromkeys(each.patient_id for each in training))}
    features, labels = [], []
    for held_out in range(FOLDS):
        progress(held_out / FOLDS, "Learning which terms lead to codes")
        history = historian.of([row for row, each in enumerate(training) if fold[each.patient_id] != held_out])
        for example, note in zip(training, notes, strict=False):
            if fold[example.patient_id] == held_out:
                candidates = proposer.propose(note, history)
                features.append(candidates.features)
                labels += [code in example.codes for code in candidates.codes]
    enough = min(sum(labels), len(labels) - sum(labels)) >= _FEWEST_OF_A_KIND
    return fit_ranker(np.vstack(features), np.array(labels)) if enough else None


def _fit_blend(suggester: Suggester, validation: Sequence[CodedText], progress: Progress) -> None:
    """Sets the blend, its threshold and its figures, all from the held-out encounters."""
    judged = []
    for done, example in enumerate(validation):
        progress(done / len(validation), "Blending the two on held-out encounters")
        judged.append(suggester.judge(example.text)[:2])
    truths = [example.codes for example in validation]
    figures = np.vstack([own for _, own in judged])
    labels = np.array([code in truth for (codes, _), truth in zip(judged, truths, strict=True) for code in codes])
    is_calibrated = min(labels.sum(), (~labels).sum()) >= _FEWEST_OF_A_KIND
    if is_calibrated:
        suggester.blend = LogisticRegression(fit_intercept=False, max_iter=1000).fit(figures, labels).coef_[0]
    else:
        # With so little to go on, the two count equally.
        suggester.blend = np.pad([0.5, 0.5], (0, figures.shape[1] - 2))
    scores = [dict(zip(codes, expit(own @ suggester.blend).tolist(), strict=True)) for codes, own in judged]
    suggester.threshold = multilabel.best_threshold(scores, truths)
    if is_calibrated:
        # For true probabilities the best threshold is half the best F1, which a few notes fix far more steadily.
        suggester.threshold = multilabel.figures(scores, truths, suggester.threshold)["micro_f1"] / 2
    assert suggester.corelation is not None
    alone = suggester.corelation.figures
    suggester.figures = alone | multilabel.figures(scores, truths, suggester.threshold) | {"corelation": alone}
