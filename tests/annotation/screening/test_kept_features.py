import pytest
from django.apps import apps
from django.db import connection

from annotation.screening import queries
from annotation.screening.actions import screening
from annotation.screening.models import KeptFeatures, Result
from annotation.screening.tasks import reading
from annotation.studies import actions as studies
from annotation.studies.definitions import HEART_FAILURE
from ml.corpus.notes import NoteRecord
from ml.criteria.criteria import Criteria
from ml.criteria.kinds import MentionCriterion
from ml.screening import keeping
from ml.screening.examples import TrainingDraw, TrainingExamples
from ml.screening.lexicon import Lexicon
from ml.screening.training import fit
from tests.support import run_jobs
from webapp.notes.actions import undoing
from webapp.notes.models import Import, Note, Patient
from webapp.portal import erasure
from webapp.portal.backup import tables
from webapp.registry import actions as registry

pytestmark = pytest.mark.quick

TEXTS = {
    "term": "She has CHF.",
    "hidden": "No CHF. Back pain.",
    "pillows": "Sleeps on three pillows.",
    "ankles": "Swollen ankles, and edema.",
    "back": "Back pain. No edema.",
    "empty": "…",
}
LEXICON = {"mesh:Edema": ["edema"]}


@pytest.fixture
def learn(lead, project, study, texts_read):
    """Puts a model to use as learning does, and returns the patients whose notes it read. It flags texts like one."""

    def run(case_text, lexicon=LEXICON, is_learned=True):
        study.refresh_from_db()
        cases = [NoteRecord("n", "p", "e", case_text, sex="F")] * 3
        others = [NoteRecord("n", "p", "e", text, sex="M") for text in TEXTS.values() if text != case_text] * 3
        model = fit(TrainingExamples(TrainingDraw(cases, others, 1.0), study.spotter, Lexicon(lexicon)), "recall_first")
        settings = {"spotter": study.spotter.settings(), "study": study.pk, "learning": is_learned}
        with registry.new_model_folder(model.save) as folder:
            details = {"kind": "screening", "name": "Learned", "trained_on": "decisions", "figures": model.figures}
            version = registry.register(lead, project, folder, settings=settings, **details)
        screening.screen_with(lead, study, version)
        texts_read.clear()
        run_jobs()
        read = {patient for patient, text in TEXTS.items() if text in texts_read}

        # However it got there, every note has the result that reading it gives.
        notes = Note.objects.order_by("pk")
        wanted = [(version.pk, each.score, each.flagged) for each in model.screen([note.as_record() for note in notes])]
        assert list(Result.objects.order_by("note").values_list("version", "score", "flagged_by_text")) == wanted
        return read

    return run


@pytest.fixture
def learned(lead, study, add_notes, learn):
    studies.change_reading(lead, study, "", [], hide_negated=True)
    add_notes([{"patient_id": patient, "text": text, "sex": "M"} for patient, text in TEXTS.items()])
    assert not KeptFeatures.objects.exists()
    assert learn(TEXTS["pillows"]) == set(TEXTS)


def test_the_next_model_reads_only_the_notes_with_a_term_or_a_flag(learned, learn, study):
    assert learn(TEXTS["ankles"]) == {"term", "hidden", "ankles"}
    flags = {flag.note.patient.identifier: flag.reasons for flag in queries.current_flags(study)}
    assert set(flags) == {"term", "ankles"} and flags["ankles"][0]["spans"]


def test_a_detail_that_an_import_has_since_changed_counts(learned, learn):
    Note.objects.filter(patient__identifier="empty").update(sex="F")
    assert learn(TEXTS["ankles"]) == {"term", "hidden", "ankles", "empty"}


def test_new_terms_and_criteria_are_sought_in_every_note(learned, lead, study):
    def flagged():
        run_jobs()
        return {flag.note.patient.identifier for flag in queries.current_flags(study)}

    studies.change(lead, study, HEART_FAILURE._replace(terms=["CHF", "swollen ankles"]))
    assert flagged() == {"term", "pillows", "ankles"}
    studies.change_criteria(lead, study, Criteria(flags=(MentionCriterion(("back pain",)),)))
    assert flagged() == {"term", "pillows", "ankles", "back", "hidden"}


@pytest.mark.parametrize("change", ["lexicon", "rules", "release", "restore"])
def test_features_that_are_missing_or_no_longer_hold_are_counted_again(
    learned, learn, lead, study, change, monkeypatch
):
    lexicon = {"mesh:Back Pain": ["back pain"]} if change == "lexicon" else LEXICON
    if change == "rules":
        studies.change_reading(lead, study, "[negated: after] pain", [], hide_negated=True)
    elif change == "release":
        monkeypatch.setattr(keeping, "_DIGEST_OF_READER", "another")
    elif change == "restore":
        assert KeptFeatures not in tables.models_to_back_up(apps).values()
        KeptFeatures.objects.all().delete()
    assert learn(TEXTS["ankles"], lexicon) == set(TEXTS)
    assert learn(TEXTS["pillows"], lexicon) == {"term", "hidden", "pillows"}
    assert KeptFeatures.objects.count() == len(TEXTS)


def test_a_study_that_does_not_learn_keeps_nothing(patients, learn):
    patients(**TEXTS)
    learn(TEXTS["pillows"], is_learned=False)
    assert not KeptFeatures.objects.exists()


@pytest.mark.parametrize("choice", ["terms", "trained model"])
def test_features_go_once_the_study_stops_learning(learned, learn, lead, study, choice):
    assert KeptFeatures.objects.count() == len(TEXTS)
    if choice == "terms":
        screening.screen_with_terms(lead, study, keeps_learning=False)
        run_jobs()
    else:
        learn(TEXTS["ankles"], is_learned=False)
    assert not KeptFeatures.objects.exists()


def test_features_stay_while_another_study_learns(learned, lead, project):
    other = studies.create(lead, project, HEART_FAILURE._replace(condition="Gout", terms=["gout"]))
    screening.screen_with_terms(lead, other, keeps_learning=False)
    run_jobs()
    assert KeptFeatures.objects.count() == len(TEXTS)


def test_features_go_with_their_note(learned, lead, patients, administrator):
    patients(late="A new note.")
    assert KeptFeatures.objects.count() == len(TEXTS) + 1
    undoing.start_undoing(lead, Import.objects.latest("pk"))
    run_jobs()
    erasure.erase_patient(administrator, Patient.objects.get(identifier="back"))
    assert {kept.note.patient.identifier for kept in KeptFeatures.objects.all()} == set(TEXTS) - {"back"}


def test_a_patient_who_is_erased_during_the_reading_leaves_no_features(learned, patients, administrator, monkeypatch):
    keep = reading.keep_features

    def erase_first(*arguments):
        erasure.erase_patient(administrator, Patient.objects.get(identifier="erased"))
        keep(*arguments)

    monkeypatch.setattr(reading, "keep_features", erase_first)
    patients(erased="A secret.", other="Well.")
    connection.check_constraints()
    assert KeptFeatures.objects.count() == len(TEXTS) + 1
