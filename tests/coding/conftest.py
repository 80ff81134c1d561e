import re
from uuid import uuid4

import pytest
from django.urls import reverse

from coding.actions import suggesting
from coding.actions.charts import store_suggestions
from coding.models import Chart
from coding.quotes import quote_typed_words
from coding.workspace import Workspace
from tests.coding.edits import reject, set_poa, undo
from tests.releases import install_part
from webapp.notes.models import Note
from webapp.registry import actions as registry

TEXT = "😀 Hypertensive heart disease with chronic systolic heart failure. No fever. Her mother has type 2 diabetes."
SUGGESTED = {"I50.22": "chronic systolic heart failure", "R50.9": "fever", "E11.9": "type 2 diabetes"}


@pytest.fixture
def coder(member):
    """The first in a project puts the code book to use."""
    return member("coder")


@pytest.fixture
def version(lead, project):
    """A model in use that no worker runs, as suggestions are paused."""
    details = {"kind": "coding", "name": "Scripted", "trained_on": "", "settings": {}, "figures": {}}
    scripted = registry.register(lead, project, "scripted", **details)
    suggesting.pause(lead, project)
    suggesting.suggest_with(lead, project, scripted)
    return scripted


@pytest.fixture
def suggest(version):
    """Stores what a model would have: the first code at 95%, the next at 85%, and so on."""

    def store(chart, words_by_code, less_likely=()):
        notes = list(Note.objects.filter(encounter=chart.encounter_id, is_current=True))
        rows = [
            {"system": "ICD10CM", "code": code, "probability": 0.95 - place / 10, "related": []}
            | {
                "suggested": code not in less_likely,
                "evidence": [quote_typed_words(words, notes)._replace(is_marked=False)],
            }
            for place, (code, words) in enumerate(words_by_code.items())
        ]
        store_suggestions(version, chart, rows)
        chart.refresh_from_db()

    return store


@pytest.fixture
def visit(add_notes):
    def add(text=TEXT, note_id="a", encounter_id="E", **fields):
        ids = {"note_id": note_id, "encounter_id": encounter_id, "patient_id": f"P-{encounter_id}"}
        add_notes([{**ids, "date": "2026-05-01", "setting": "inpatient", "text": text, **fields}])
        return Chart.objects.get(encounter__identifier=encounter_id)

    return add


@pytest.fixture
def chart(visit, suggest):
    install_part("E09", "E11", "I11", "I50", "M17", "R50")
    chart = visit()
    suggest(chart, SUGGESTED, less_likely=["E11.9"])
    return chart


def is_saved(reply):
    """A chart that leaves the desk is answered with the next one, or with a redirect if there is none."""
    return reply.status_code == 302 or "HX-Push-Url" in reply.headers


class Desk:
    """One coder's page, with the requests that its script sends."""

    def __init__(self, client, chart):
        self.client, self.chart = client, chart
        self.open()

    def open(self):
        self.page = self.client.get(self.chart.get_absolute_url())
        return self.showing(self.page)

    def showing(self, reply):
        if found := re.search(r'data-seen="([\w.-]+)"', reply.text):
            self.seen = found[1]
        return reply

    def url(self, name):
        return reverse(f"coding:{name}", args=[self.chart.project_id, self.chart.pk])

    def post(self, name, **data):
        sent = {"seen": self.seen, "save_id": uuid4().hex, **data}
        return self.showing(self.client.post(self.url(name), sent, headers={"hx-request": "true"}))

    def tries(self, edit, **data):
        return self.post("edit", **edit, **data)

    def does(self, *edits, **data):
        reply = None
        for edit in edits:
            reply = self.tries(edit, **data)
            assert reply.status_code == 200, reply.text
        return reply

    def undo(self):
        return self.does(undo(self.open().context["last_step"]["pk"]))

    def finalise(self, **data):
        return self.post("finalise", **data)

    def finish(self, *edits):
        """Rejects the suggestions that the edits leave, and calls every code present on admission."""
        self.open()
        self.does(*edits)
        self.does(*(reject(suggestion.code) for suggestion in self.now.needing_decision))
        self.does(*(set_poa(line.code.code, "Y") for line in self.now.diagnoses if not line.poa))
        assert is_saved(self.finalise())
        self.chart.refresh_from_db()

    @property
    def now(self):
        return Workspace(Chart.objects.get(pk=self.chart.pk))

    @property
    def codes(self):
        return [code.code for code in self.now.sheet.codes]

    def evidence(self, code):
        return [(quote.text, quote.context) for quote in self.now.evidence_for(("ICD10CM", code))]


@pytest.fixture
def desk_at(browser_of, coder):
    return lambda chart, user=coder: Desk(browser_of(user), chart)


@pytest.fixture
def desk(desk_at, chart):
    return desk_at(chart)
