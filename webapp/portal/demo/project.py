"""The demo project, built through the same actions and jobs as any other.

An action that is given a `user` of None acts for the operator, who may do anything.
"""

from collections.abc import Sequence
from pathlib import Path

from django.db import transaction

from annotation.gold.actions import rounds
from annotation.screening.actions import training
from annotation.screening.definition_files.actions import create_whole_study
from annotation.screening.definition_files.templates import load_template
from annotation.screening.definition_files.whole import WholeDefinition
from annotation.screening.form.spec import FieldKind, FieldSpec
from ml.corpus.writing import json_lines
from ml.evaluation.sampling import SampleDesign
from ml.terminology.codes import ICD10CM
from webapp import folders
from webapp.accounts import actions as accounts
from webapp.accounts.models import Project, Role, User
from webapp.jobs.actions import new_workspace
from webapp.jobs.models import uploads_folder
from webapp.jobs.runner import run_job
from webapp.notes.actions.importing import create_import
from webapp.portal.demo.first_patient import first_patients_visits
from webapp.portal.demo.notes import Visit, invent_visits

NAME = "Demo (invented notes)"
PATIENTS = 150
# Each field that the demo's lead adds to the template's form has a name, a label, and the terms that propose a yes.
_MEDICATIONS = [
    ("loop_diuretic", "Loop diuretic", ("furosemide", "torsemide", "bumetanide")),
    ("beta_blocker", "Beta blocker", ("carvedilol", "metoprolol", "bisoprolol")),
    ("ras_inhibitor", "ACE inhibitor, ARB or ARNI", ("lisinopril", "enalapril", "losartan", "valsartan")),
    ("aldosterone_antagonist", "Aldosterone antagonist", ("spironolactone", "eplerenone")),
    ("sglt2_inhibitor", "SGLT2 inhibitor", ("empagliflozin", "dapagliflozin")),
]


@transaction.atomic
def create_demo() -> None:
    """Create the demo project with its accounts, notes and a study of heart failure, unless it exists already."""
    if Project.objects.filter(is_demo=True).exists():
        return
    project = accounts.create_project(user=None, name=NAME, is_demo=True)
    lead = _add_demo_account(project, "lead", Role.LEAD)
    physicians = [_add_demo_account(project, f"physician {number}", Role.PHYSICIAN) for number in (1, 2, 3)]
    _add_demo_account(project, "abstractor", Role.ABSTRACTOR)
    _add_demo_account(project, "coder", Role.CODER)
    _add_demo_account(project, "viewer", Role.VIEWER)

    _import_invented_notes(lead, project)
    study = create_whole_study(lead, project, _registry_definition())
    # The physicians get twenty notes to rate: some found by the study's codes, some by its terms, and some by neither.
    design = SampleDesign(by_code=8, by_term=8, from_rest=4)
    rounds.start(lead, study, physicians, design, raters_per_note=3, seed=1)
    training.start_training(lead, study)


def _registry_definition() -> WholeDefinition:
    """Return the heart-failure template, with a section of medications after its form's measurements."""
    template = load_template("heart-failure")
    medications = [
        FieldSpec(name, label, FieldKind.YES_NO, section="Medications", proposed_from_terms=terms)
        for name, label, terms in _MEDICATIONS
    ]
    measurements = [field for field in template.fields if field.proposed_from_value]
    others = [field for field in template.fields if not field.proposed_from_value]
    return template._replace(fields=[*measurements, *medications, *others])


def _add_demo_account(project: Project, label: str, role: Role) -> User:
    """Add an account to the demo. The label "physician 1" gives Demo physician 1, with username demo:physician-1."""
    # No form accepts a colon in a username, so this cannot be a real person's account.
    username = "demo:" + label.replace(" ", "-")
    return accounts.add_person(user=None, project=project, username=username, name=f"Demo {label}", roles=[role])


def _import_invented_notes(lead: User, project: Project) -> None:
    """Import the notes as if the lead had uploaded them, and run that job here so that they are stored on return."""
    # A workspace names the folder of a job's uploads, which is removed when the job ends.
    workspace = new_workspace()
    with folders.created(uploads_folder(workspace)) as folder:
        notes_path, codes_path = write_files([*first_patients_visits(), *invent_visits(PATIENTS)], folder)
    notes_import = create_import(
        lead,
        project,
        notes=[notes_path.relative_to(folder)],
        codes=[codes_path.relative_to(folder)],
        workspace=workspace,
    )
    assert notes_import.job_id
    run_job(notes_import.job_id)


def write_files(visits: Sequence[Visit], folder: Path) -> tuple[Path, Path]:
    """Write a file of the visits' notes and one of the coded visits' codes, ready to import. Return their paths."""
    notes_path = folder / "invented-notes.jsonl"
    note_rows = (note.as_dict() for visit in visits for note in visit.notes)
    notes_path.write_text("".join(json_lines(note_rows)))

    codes_path = folder / "invented-codes.jsonl"
    coded_visits = [visit for visit in visits if visit.is_coded]
    code_rows = (
        {"encounter_id": visit.notes[0].encounter_id, "system": ICD10CM, "code": code}
        for visit in coded_visits
        for code in visit.codes
    )
    codes_path.write_text("".join(json_lines(code_rows)))
    return notes_path, codes_path
