from collections import defaultdict
from types import SimpleNamespace

import lxml.html
import pytest
from django.urls import reverse

from annotation.screening.actions import deciding, training
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.form import actions as form_actions
from annotation.screening.form.spec import Choice, FieldKind, FieldSpec
from annotation.screening.models import Candidate
from ml.text import context
from tests.support import run_jobs
from webapp.accounts import tokens
from webapp.notes.models import Note


@pytest.fixture
def nurse(member):
    return member("abstractor")


@pytest.fixture
def add_field(lead, study):
    """Adds a field to the study's form. Its choices get the codes 1, 2 and so on."""

    def add(label, kind, choices=(), name="", **parts):
        coded = tuple(Choice(str(number), choice) for number, choice in enumerate(choices, 1))
        return form_actions.add_field(lead, study, FieldSpec(name, label, FieldKind(kind), choices=coded, **parts))

    return add


@pytest.fixture
def trained(invented, study, lead):
    training.start_training(lead, study)
    run_jobs()
    study.refresh_from_db()
    return study


@pytest.fixture
def texts_read(monkeypatch):
    """Each text that has been parsed, as often as it was."""
    texts = []
    clean = context.cleaned
    monkeypatch.setattr(context, "cleaned", lambda text: texts.append(text) or clean(text))
    return texts


@pytest.fixture
def url(project, study):
    return lambda name, *ids: reverse(
        f"screening:{name}", args=[project.pk, study.pk, *(getattr(i, "pk", i) for i in ids)]
    )


@pytest.fixture
def listed_by_api(client, lead, project):
    """Returns the rows of one of the project's lists, as the API gives them to the lead."""
    headers = {"Authorization": f"Bearer {tokens.create(lead, 'Listing', 1)}"}
    return lambda name: client.get(f"/api/v1/projects/{project.pk}/{name}/", headers=headers).json()["results"]


@pytest.fixture
def candidate():
    return lambda patient: Candidate.objects.get(patient__identifier=patient)


@pytest.fixture
def decide(nurse, candidate):
    def run(patient, outcome, by=nurse, **details):
        current = Note.objects.filter(patient__identifier=patient, is_current=True)
        seen = list(current.order_by("pk").values_list("pk", flat=True))
        shown = candidate(patient)
        return deciding.decide(
            by, shown, outcome, seen, FindingDetails(**{"evidence": seen[:1], **details}), shown.decision_id
        )

    return run


@pytest.fixture
def patients(study, add_notes):
    """Adds a note for each patient that is named."""
    return lambda **texts: add_notes([{"patient_id": patient, "text": text} for patient, text in texts.items()])


@pytest.fixture
def desk(nurse, browser_of, candidate, url):
    """Opens a patient as the nurse. The result has the page, and sends its form as a browser would."""
    client = browser_of(nurse)

    def open_patient(patient, query=""):
        address = url("decide", candidate(patient))
        page = client.get(url("candidate", candidate(patient)) + query)
        form = lxml.html.fromstring(page.text).xpath("//form[@class='fill']")[0]
        sent = defaultdict(list)
        for name, value in form.form_values():
            sent[name].append(value)

        def save(outcome, **typed):
            return client.post(address, {**sent, "outcome": outcome, **typed}, headers={"HX-Request": "true"})

        return SimpleNamespace(page=page, text=page.text, form=sent, save=save)

    return open_patient
