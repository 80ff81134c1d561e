import pytest
from django.urls import reverse

from annotation.screening.actions import deciding, training
from annotation.screening.actions.findings import Details
from annotation.screening.models import Candidate
from tests.support import run_jobs
from webapp.notes.models import Note


@pytest.fixture
def nurse(member):
    return member("abstractor")


@pytest.fixture
def trained(invented, study, lead):
    training.start_training(lead, study)
    run_jobs()
    study.refresh_from_db()
    return study


@pytest.fixture
def url(project, study):
    return lambda name, *ids: reverse(
        f"screening:{name}", args=[project.pk, study.pk, *(getattr(i, "pk", i) for i in ids)]
    )


@pytest.fixture
def candidate():
    return lambda patient: Candidate.objects.get(patient__identifier=patient)


@pytest.fixture
def decide(nurse, candidate):
    def run(patient, outcome, by=nurse, **details):
        seen = list(Note.objects.filter(patient__identifier=patient).order_by("pk").values_list("pk", flat=True))
        shown = candidate(patient)
        return deciding.decide(
            by, shown, outcome, seen, Details(**{"evidence": seen[:1], **details}), shown.decision_id
        )

    return run


@pytest.fixture
def patients(study, add_notes):
    """Adds a note for each patient that is named."""
    return lambda **texts: add_notes([{"patient_id": patient, "text": text} for patient, text in texts.items()])
