import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

from ml.corpus.notes import NoteRecord
from ml.errors import InputError
from ml.screening.classifiers import CLASSIFIERS
from ml.screening.conditions import HEART_FAILURE_TERMS
from ml.screening.model import ScreeningModel
from ml.screening.training import TrainingSet, draw_negatives, train
from webapp.portal.demo.notes import invent_visits

VISITS = invent_visits(80)
CASES = [note for visit in VISITS for note in visit.notes if visit.codes[0].startswith("I50")]
OTHERS = [note for visit in VISITS for note in visit.notes if not any(c.startswith("I50") for c in visit.codes)]


def note(text):
    return NoteRecord("n", "p", "e", text)


@pytest.fixture(scope="module")
def models():
    return train(TrainingSet(CASES, OTHERS, len(OTHERS)), HEART_FAILURE_TERMS, 0.98)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_case_with_none_of_the_terms_is_flagged(models, name):
    case = note("Wakes gasping, on 3 pillows. Raised jugular venous pressure, crackles, pitting edema. Furosemide.")
    other = note("Back pain after lifting boxes. The lumbar muscles are tender.")
    assert [result.flagged for result in models[name].screen([case, other])] == [True, False]


def test_a_term_flags_a_note_whatever_its_score_even_at_the_end_of_a_long_one(models):
    strict = replace(models["naive_bayes"], threshold=1e9)
    long = "Back pain. " * 20_000
    notes = [note(long), note(long + "No CHF."), note(long + "HFpEF")]
    assert [result.flagged for result in strict.screen(notes, ["HFpEF"])] == [False, True, True]


def test_a_saved_model_gives_the_same_scores(models, tmp_path):
    models["perceptron"].save(tmp_path)
    assert ScreeningModel.load(tmp_path).screen(OTHERS) == models["perceptron"].screen(OTHERS)


def test_naive_bayes_as_weights_is_the_log_odds():
    vectors, labels = sparse.csr_array(np.random.default_rng(0).random((20, 6))), np.arange(20) < 7
    odds = np.diff(MultinomialNB(alpha=0.1).fit(vectors, labels).predict_log_proba(vectors))[:, 0]
    assert CLASSIFIERS["naive_bayes"](vectors, labels).score(vectors) == pytest.approx(odds)


def test_a_patient_is_never_on_both_sides_of_a_fold():
    """The labels are noise, and each patient has words of their own, so only a leak could score well."""
    rng = random.Random(0)
    notes = [
        NoteRecord(f"{p}-{n}", str(p), "e", f"own{p}a own{p}b own{p}c shared{rng.randrange(9)}")
        for p in range(60)
        for n in range(5)
    ]
    for model in train(TrainingSet(notes[:150], notes[150:], 150), ["CHF"], 0.9).values():
        assert model.figures["default_cut"]["accuracy"] < 0.7


def test_negatives_are_drawn_at_the_papers_ratio():
    assert len(draw_negatives(range(1000), 50)) == 80
    assert len(draw_negatives(range(30), 50)) == 30


def test_too_few_cases_is_explained():
    with pytest.raises(InputError, match="at least 5 patients"):
        train(TrainingSet(CASES[:2], OTHERS, len(OTHERS)), ["CHF"], 0.98)
