from collections import Counter

import pytest

from ml.screening.conditions import HEART_FAILURE_TERMS
from ml.screening.model import ScreeningModel
from ml.screening.spotter import Spotter
from ml.text.phrases import PhraseMatcher
from webapp.portal.demo.first_patient import first_patients_visits
from webapp.portal.demo.notes import INVENTED_MARK, invent_visits
from webapp.portal.demo.project import PATIENTS

pytestmark = pytest.mark.sqlite_in_ci


def test_the_demo_is_marked_as_invented_and_shows_the_hard_cases():
    visits = invent_visits(PATIENTS)
    notes = [(note, any(code.startswith("I50") for code in visit.codes)) for visit in visits for note in visit.notes]
    spot = PhraseMatcher(HEART_FAILURE_TERMS).find
    assert len({note.text for note, _ in notes}) == len(notes) > 300
    assert all(INVENTED_MARK in note.text and "{" not in note.text for note, _ in notes)
    assert max(Counter(note.patient_id for note, _ in notes).values()) >= 3
    assert any(is_case and not spot(note.text) for note, is_case in notes)
    for phrase in ("No evidence of CHF", "FAMILY HISTORY: Mother had CHF"):
        assert any(phrase in note.text and not is_case for note, is_case in notes)


def test_the_first_patient_is_the_likeliest_case_before_any_model_is_trained():
    notes = [note for visit in [*invent_visits(PATIENTS), *first_patients_visits()] for note in visit.notes]
    scores = [result.score for result in ScreeningModel(Spotter(HEART_FAILURE_TERMS)).screen(notes)]
    assert notes[scores.index(max(scores))].note_id == "DEMO-1000-V1-N1"
