"""Fills a site with every kind of thing that this version stores, through the actions, for `store.py`."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from django.utils.datastructures import MultiValueDict

from annotation.screening.actions import audits, deciding, recruiting
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.actions.referring import send_for_review
from annotation.screening.definition_files.actions import create_whole_study
from annotation.screening.definition_files.templates import load_template
from annotation.screening.double import drawing, recording, resolving
from annotation.screening.form.abstraction import Entries, form_of
from annotation.screening.form.drafts import keep_draft
from annotation.screening.models import Audit, Candidate
from coding.actions import auditing, editing, finalising, handing_off, training
from coding.audits.picking import AuditDraw
from coding.models import Chart
from coding.quotes import quote_typed_words
from coding.workspace import Workspace
from ml.corelation.model import CodingModel
from ml.corelation.prediction import Predictor
from ml.corelation.settings import PRESETS
from ml.corpus.notes import NoteRecord
from ml.criteria.criteria import Criteria
from ml.criteria.kinds import AgeCriterion, MentionCriterion, ValueComparison, ValueCriterion
from ml.releases.parts import ReleaseFileKind, ReleasePart
from ml.screening.lexicon import Lexicon
from ml.suggestion.diagnoses.model import shipped_model
from ml.suggestion.site_model import SiteModel
from ml.terminology.codes import ICD10CM, Code
from ml.terminology.concepts import CodeConcept
from ml.values.definitions import ValueDefinition
from tests import resources
from tests.busy import TINY, make_busy
from tests.promises.reading import PASSWORD
from tests.support import run_jobs, write_rows
from webapp.accounts import actions as accounts
from webapp.accounts.models import Role
from webapp.catalogue.actions import add_parts, add_phrase
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job
from webapp.notes.actions.importing import create_import, import_now
from webapp.notes.models import Note
from webapp.notes.viewer import open_note
from webapp.registry.models import ModelPurpose, load_model, versions_with_folders

# No real release or terminology goes into the files.
TITLES = {"I50.9": "Heart failure", "I50.22": "Systolic heart failure", "I10": "Hypertension", "E11.9": "Diabetes"}
DROPSY = "Invented note. Has dropsy. LVEF of 20% to 25%. BNP 900. Walked 300 m. Rales. Sugar trouble."
PATIENTS = ["DROPSY-1", "DROPSY-2", "DROPSY-3"]


def fill():
    concepts = [CodeConcept(ICD10CM, code, title, "", code[:3]) for code, title in TITLES.items()]
    add_parts(None, [ReleasePart("An invented release", ICD10CM, ReleaseFileKind.TABULAR, None, concepts)])
    lead = accounts.create_administrator("lead", "Invented lead", PASSWORD)
    project = accounts.create_project(None, "Invented notes")
    accounts.add_person(None, project, "lead", "", [Role.LEAD])
    user = accounts.add_person(None, project, "first", "Invented clinician", Role.values)
    other = accounts.add_person(None, project, "other", "Another clinician", [Role.ABSTRACTOR, Role.CODER])
    lexicon = Lexicon({"heart failure": ["mesh:Heart failure"]})
    with TemporaryDirectory() as scratch, patch("ml.screening.lexicon._installed", lambda: lexicon):
        make_busy(project, user, Path(scratch))
        _close_the_audit(user)
        _import_more(project, lead, Path(scratch))
        _keep_a_registry(project, lead, user, other)
        _code_audit_and_hand_off(project, lead, user, other)
        _train_from_a_shipped_model(project, lead)
        add_phrase(lead, "floppy ticker", "I50.9")
        run_jobs()
    assert not Job.objects.exclude(status="done").exists()


def _close_the_audit(user):
    for seat in (audit := Audit.objects.get()).seats.all()[:2]:
        audits.save_finding(user, seat, "not_a_case", FindingDetails())
    audits.close(user, audit, with_unread=True)


def _import_more(project, lead, folder):
    """FHIR gives a record number, a merge and a diagnosis on record. The other notes are for the registry."""
    feed = [
        resources.patient("p1", number="001017"),
        resources.patient("p2", **resources.replaced_by("p1")),
        resources.encounter(start="2026-05-01", end="2026-05-03"),
        resources.document(text="Invented note. Well."),
        resources.condition(code="I10"),
    ]
    create_import(lead, project, [write_rows(folder / "feed.ndjson", feed)])
    import_now(lead, project, [NoteRecord(name, name, name, DROPSY, date(2026, 5, 1), 70, "F") for name in PATIENTS])
    run_jobs()


def _keep_a_registry(project, lead, first, second):
    """One patient is abstracted twice and resolved, one is rejected, one has a draft, and one is sent for review."""
    definition = load_template("heart-failure")._replace(
        condition="Dropsy",
        terms=["dropsy"],
        codes=[],
        values=[ValueDefinition("walk", "Walk distance", ("walked",), "m", 0, 1000)],
        criteria=Criteria(
            flags=(ValueCriterion("walk", ValueComparison.AT_MOST, 350),),
            include=(AgeCriterion(youngest=18),),
            exclude=(MentionCriterion(("transplant",)),),
        ),
    )
    study = create_whole_study(lead, project, definition)
    run_jobs()
    keys = {spec.name: key for key, spec in form_of(study).specs.items()}
    case, rejected, begun = (Candidate.objects.get(study=study, patient__identifier=name) for name in PATIENTS)
    note = case.patient.notes.get()

    def details(lowest_ef):
        values = {"lowest_ef": lowest_ef, "rales": "1", "bnp": [{"value": "900", "date": "2026-05-01"}]}
        quote = [note.pk, DROPSY.index("LVEF"), DROPSY.index(". BNP")]
        entries = Entries({keys[name]: value for name, value in values.items()}, {keys["lowest_ef"]: [quote]})
        return FindingDetails(evidence=[note.pk], entries=replace(entries, proposals={keys["rales"]: True}))

    drawing.set_share(lead, study, 100)
    decision = deciding.decide(first, case, "case", [note.pk], details("20 to 25"))
    finding = recording.save_second_finding(second, case.second_seat, "case", [note.pk], details("20"))
    sides = {keys["lowest_ef"]: "second"}
    resolving.resolve(lead, case.second_seat, sides, decision_id_seen=decision.pk, finding_id_seen=finding.pk)
    recruiting.recruit(first, case, "approached", "An invented comment.")
    why = FindingDetails(rejection_reason=definition.rejection_reasons[0])
    deciding.decide(first, rejected, "not_a_case", [rejected.patient.notes.get().pk], why)
    keep_draft(first, study, begun.patient_id, "review", MultiValueDict({keys["lowest_ef"]: ["2"], "reason": ["Half"]}))
    send_for_review(second, study, open_note(second, Note.objects.get(identifier="d1")).note, "An invented reason.")


def _code_audit_and_hand_off(project, lead, coder, auditor):
    """Three encounters get the same correction, and go to billing. An audit changes one, which goes there again."""
    charts = list(Chart.objects.filter(encounter__identifier__in=PATIENTS).order_by("pk"))
    for chart in charts:
        editing.set_setting(coder, chart, "inpatient")
        editing.accept(coder, chart, Code(ICD10CM, "I50.9"), "Y")
        quote = quote_typed_words("Sugar trouble", list(chart.notes))
        editing.accept(coder, chart, Code(ICD10CM, "E11.9"), "Y", [quote])
        editing.set_disposition(coder, chart, "01")
        editing.set_admitting_diagnosis(coder, chart, Code(ICD10CM, "I50.9"))
        if undecided := [each.key for each in Workspace(chart).needing_decision]:
            editing.reject(coder, chart, undecided)
        finalising.finalise(coder, chart, Workspace(chart).seen)
    handing_off.hand_off(lead, project)
    jobs.start(None, project, "review_coding", "Review the coding")
    run_jobs()
    auditing.draw_audits(lead, project, AuditDraw(identifiers=PATIENTS[:2]))
    audited = Chart.objects.get(pk=charts[0].pk)
    auditing.start_audit(auditor, audited)
    editing.set_disposition(auditor, audited, "03")
    for change in Workspace(audited).errors:
        editing.override(auditor, audited, change.name, "An invented reason.")
    finalising.finalise(auditor, audited, Workspace(audited).seen)
    handing_off.hand_off(lead, project)


def _train_from_a_shipped_model(project, lead):
    """Such a model has a layout of its own. A tiny network stands in for the shipped one, which is 13 MB."""
    tiny = load_model(versions_with_folders().get(kind=ModelPurpose.CODING).folder, SiteModel.load).others.corelation
    shape = replace(shipped_model().predictor.model.settings, width=16, key_width=16, edge_width=8, synonyms=2)
    network = CodingModel(shape, tiny.vocabulary, tiny.labels, majors=[])
    stand_in = replace(shipped_model(), predictor=Predictor(network))
    with (
        patch.dict(PRESETS, small=TINY),
        patch("ml.suggestion.site_model.fits_shipped_weights", return_value=True),
        patch("ml.suggestion.diagnoses.training.shipped_model", return_value=stand_in),
        patch("ml.suggestion.diagnoses.judging.shipped_model", return_value=stand_in),
    ):
        training.start_training(lead, project, 5)
        run_jobs()
