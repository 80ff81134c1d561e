"""Claims, and handing billing those that have changed."""

import csv

import pytest
from django.urls import reverse

from coding import hand_offs
from coding.actions import auditing
from coding.actions.handing_off import hand_off
from coding.audits.picking import AuditDraw
from coding.models import HandedClaim
from ml.corpus.notes import WithdrawnNote
from ml.errors import InputError
from tests.coding.edits import accept, set_poa
from tests.coding.test_audits import auditor, finalized  # noqa: F401
from tests.support import run_jobs
from tests.webapp.api.conftest import program  # noqa: F401
from webapp.notes.actions.importing import import_now
from webapp.portal.erasure import erase_patient


@pytest.fixture
def next_hand_off(lead, program):  # noqa: F811
    """Prepares a hand-off through the API, and gives what billing is to do with each encounter."""

    def prepare():
        prepared = program(lead).post("hand-offs/prepare/")
        if prepared.status_code != 201:
            return {}
        rows = program(lead).rows("claims/", hand_off=prepared.json()["id"])
        return {row["encounter_id"]: row["change"] for row in rows}

    return prepare


@pytest.mark.quick
def test_a_claim_is_one_row(finalized, lead, project, browser_of, program):  # noqa: F811
    finalized(codes="I11.0 I50.23 0270346", disposition="06", admitting_diagnosis="I50.9", age=70, sex="F")
    [claim] = program(lead).rows("claims/")
    assert [(code["code"], code["present_on_admission"]) for code in claim["diagnoses"]] == [
        ("I11.0", "Y"),
        ("I50.23", "Y"),
    ]
    assert (claim["procedures"][0]["code"], claim["hccs"], claim["drg_version"]) == ("0270346", [224], "MS-DRG v43.1")
    export = browser_of(lead).get(reverse("portal:export", args=[project.pk, "claims", "csv"]))
    [row] = csv.DictReader(b"".join(export.streaming_content).decode("utf-8-sig").splitlines())
    wanted = {"diagnosis_2": "I50.23", "poa_2": "Y", "diagnosis_25": "", "procedure_1": "0270346", "disposition": "06"}
    assert row.items() >= (wanted | {"drg": claim["drg"], "date": "2026-05-01", "sex": "F"}).items()


def test_each_hand_off_has_just_what_changed(finalized, next_hand_off, lead, project, program):  # noqa: F811
    corrected = finalized("A")
    finalized("B")
    assert next_hand_off() == {"A": "new", "B": "new"}
    assert next_hand_off() == {}

    corrected.open()
    corrected.post("reopen", reason="A missed code")
    finalized("C")
    assert next_hand_off() == {"C": "new"}
    corrected.finish(accept("J96.01"))
    import_now(lead, project, [WithdrawnNote("B")])
    run_jobs()
    assert next_hand_off() == {"A": "replacement", "B": "void"}
    assert next_hand_off() == {}

    # An earlier hand-off can be fetched again, as it was.
    first_id = program(lead).rows("hand-offs/")[0]["id"]
    assert [len(row["diagnoses"]) for row in program(lead).rows("claims/", hand_off=first_id)] == [4, 4]
    assert HandedClaim.objects.filter(is_in_force=True).count() == 2


def test_a_claim_that_is_finalized_again_goes_again_only_if_it_differs(
    finalized,  # noqa: F811
    next_hand_off,
    visit,
    lead,
    project,
    browser_of,
):
    desk = finalized("A", age=70)
    assert next_hand_off() == {"A": "new"}

    visit("The same note, now signed.", note_id="A", encounter_id="A", age=70)
    desk.finish()
    assert browser_of(lead).get(reverse("coding:hand_offs", args=[project.pk])).context["ready"] == 0
    assert next_hand_off() == {}
    finalized("B")
    assert next_hand_off() == {"B": "new"}
    assert not hand_offs.charts_to_hand_off(lead, project).exists()

    # The codes stay the same each time, and something else on the claim does not.
    for corrected in ({"age": 71}, {"age": 71, "admitted": "2026-04-28"}):
        visit(f"Corrected to {corrected}.", note_id="A", encounter_id="A", **corrected)
        desk.finish()
        assert next_hand_off() == {"A": "replacement"}
    desk.open()
    desk.post("reopen", reason="It began after admission")
    desk.finish(set_poa("N17.9", "N"))
    assert next_hand_off() == {"A": "replacement"}


def test_a_claim_waits_for_its_audit(finalized, next_hand_off, auditor, lead, project, desk_at, browser_of):  # noqa: F811
    chart = finalized().chart
    auditing.draw_audits(lead, project, AuditDraw())
    with pytest.raises(InputError, match="No claim has changed"):
        hand_off(lead, project)
    page_url = reverse("coding:hand_offs", args=[project.pk])
    assert "1 more waits for" in browser_of(lead).get(page_url).text
    desk = desk_at(chart, auditor)
    desk.post("start_audit")
    assert "1 more waits for" in browser_of(lead).get(page_url).text
    desk.finish()
    assert "claims.xlsx?hand_off=" in browser_of(lead).post(page_url, follow=True).text


def test_an_erasure_takes_the_patients_audits_and_claims(finalized, auditor, lead, project, administrator):  # noqa: F811
    chart = finalized().chart
    hand_off(lead, project)
    auditing.draw_audits(lead, project, AuditDraw())
    erase_patient(administrator, chart.encounter.patient)
    assert not HandedClaim.objects.exists()
