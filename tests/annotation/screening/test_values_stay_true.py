"""A recorded value stays true to its note, its unit and its patient while each of those changes."""

import json
from dataclasses import replace

import pytest

from annotation.screening import exports
from annotation.screening.actions import audits
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.data.records import begin_export
from annotation.screening.form import actions
from annotation.screening.form.abstraction import Entries
from annotation.screening.models import Candidate, Decision, FormDraft, Standing
from annotation.studies.values import actions as values
from ml.errors import InputError
from ml.values.definitions import ValueDefinition
from tests.support import run_jobs
from webapp.notes.actions import undoing
from webapp.notes.models import Import, Note, Patient
from webapp.portal.erasure import erase_patient

MERGE = {"feed.hl7": "MSH|^~\\&|EHR||||20260105||ADT^A40|1|P|2.5\rPID|||new^^^^MR\rMRG|old^^^^MR\r"}


def note(note_id, patient, text):
    return {"note_id": note_id, "patient_id": patient, "text": text}


def current(note_id):
    return Note.objects.get(identifier=note_id, is_current=True).pk


@pytest.fixture
def quoted_case(study, add_notes, add_field, desk):
    """The key of a field whose value, for the case "old", is quoted from a note that is neither shown nor evidence."""
    key = add_field("EF", "range").key
    add_notes([note("visit", "old", "Has CHF."), note("echo", "old", "LVEF 55%."), note("other", "new", "Gout.")])
    desk("old").save("case", **{key: "55", f"{key}_quote": f"{current('echo')}-0-8"})
    return key


def test_a_case_comes_back_once_if_a_quoted_note_is_someone_elses(quoted_case, add_notes, candidate, desk):
    assert desk("old").form["evidence"] == [str(current("visit"))]
    add_notes([note("echo", "new", "LVEF 55%.")])
    assert candidate("old").standing == Standing.CASE_TO_RECHECK
    assert "Note echo was moved to another patient" in desk("old").text
    desk("old").save("case")
    assert candidate("old").standing == Standing.CASE


def test_a_merge_keeps_the_quotes_and_the_record_id(quoted_case, study, lead, add_files, desk):
    [before] = begin_export(lead, study, "export.redcap").records
    add_files(MERGE)
    desk("new").save("case", evidence=current("visit"))
    first, second = Decision.objects.order_by("pk")
    assert second.quotes == first.quotes != {}
    [after] = begin_export(lead, study, "export.redcap").records
    assert (after.values["patient_id"], after.values["record_id"]) == ("new", before.values["record_id"])


@pytest.mark.parametrize("is_decided", [False, True])
def test_a_draft_follows_its_patient_through_a_merge(
    patients, add_field, add_files, decide, desk, nurse, browser_of, url, candidate, is_decided
):
    key = add_field("EF", "range").key
    patients(old="Has CHF.", new="CHF again.")
    after = decide("old", "case").pk if is_decided else ""
    browser_of(nurse).post(url("draft", candidate("old").patient_id, "review"), {key: "30", "after": after})
    add_files(MERGE)
    assert desk("new").form[key] == ["30"]
    browser_of(nurse).post(url("draft", candidate("new").patient_id, "review"), {key: "35", "after": after})
    assert desk("new").form[key] == ["35"]


def test_undoing_a_merge_gives_the_draft_back(
    patients, add_field, add_files, desk, lead, nurse, browser_of, url, candidate
):
    key = add_field("EF", "range").key
    patients(old="Has CHF.", new="CHF again.")
    browser_of(nurse).post(url("draft", candidate("old").patient_id, "review"), {key: "30"})
    add_files(MERGE)
    undoing.start_undoing(lead, Import.objects.latest("pk"))
    run_jobs()
    assert (desk("old").form[key], desk("new").form[key]) == (["30"], [""])


@pytest.mark.parametrize(("outcome", "standing"), [("case", Standing.CASE_TO_RECHECK), ("in_doubt", Standing.IN_DOUBT)])
def test_an_audits_finding_follows_a_merge(study, lead, nurse, patients, add_files, decide, outcome, standing):
    patients(flagged="Has CHF.", old="Sleeps upright.", new="Gout.")
    decide("flagged", "case")
    audit = audits.start(lead, study, target=50, size=2)
    seat = audit.seats.get(patient__identifier="old")
    audits.save_finding(nurse, seat, outcome, FindingDetails(evidence=[seat.notes.get().pk]))
    add_files(MERGE)
    audits.close(lead, audit, with_unread=True)
    found = Candidate.objects.get(audit_seat=seat)
    assert (found.patient.identifier, found.standing) == ("new", standing)


def test_a_result_that_is_added_later_is_exported_for_earlier_cases(quoted_case, study, lead, add_field, listed_by_api):
    add_field("Preserved", "computed", formula="[ef_low] >= 50")
    [record] = begin_export(lead, study, "export.tidy").records
    assert record.values["preserved"] == "1"
    for export in (exports.cohort_lines, exports.log_lines):
        assert [json.loads(line)["Preserved"] for line in export(lead, study, "jsonl")] == ["1"]
    assert [row["values"] for row in listed_by_api("candidates")] == [{"ef": "55", "preserved": "1"}]


def test_erasing_a_misfiled_note_takes_the_free_text_that_may_quote_it(
    study, add_notes, add_files, add_field, decide, administrator, nurse, browser_of, url, candidate
):
    remark, ef = add_field("Remark", "text").key, add_field("EF", "range").key
    add_notes([note("own", "old", "Has CHF."), note("misfiled", "old", "CHF. Lives on a barge.")])
    add_notes([note("other", "new", "Gout.")])
    decide("old", "case", entries=Entries({remark: "Lives on a barge", ef: "30"}))
    add_notes([note("misfiled", "right", "CHF. Lives on a barge.")])
    add_files(MERGE)
    browser_of(nurse).post(url("draft", candidate("new").patient_id, "review"), {remark: "Lives on a barge"})
    erase_patient(administrator, Patient.objects.get(identifier="right"))
    assert (Decision.objects.get().values, FormDraft.objects.count()) == ({ef: "30"}, 0)


def test_a_field_cannot_be_proposed_from_a_measurement_in_another_unit(lead, add_field):
    with pytest.raises(InputError, match="is in µmol/L, but Creatinine is read in mg/dL"):
        add_field("Creatinine", "number", unit="µmol/L", proposed_from_value="creatinine")
    add_field("BNP", "number", unit="ng/L", proposed_from_value="bnp")
    field = add_field("Creatinine", "number", unit="mg / dl", proposed_from_value="creatinine")
    with pytest.raises(InputError, match="is in mg/L"):
        actions.change_field(lead, field, replace(field.spec, unit="mg/L"))


def test_a_choice_is_proposed_only_if_its_code_is_the_number_that_it_names(add_field):
    with pytest.raises(InputError, match="“I” needs the code 1"):
        add_field("NYHA", "choice", ["Not stated", "I", "II", "III", "IV"], proposed_from_value="nyha")
    add_field("NYHA", "choice", ["Class I", "II", "3: marked", "At rest", "Not stated"], proposed_from_value="nyha")


def test_a_value_keeps_its_unit_while_a_field_is_proposed_from_it(study, lead, add_field):
    ldl = ValueDefinition("ldl", "LDL", ("LDL",), "mg/dL", 1, 600)
    values.add(lead, study, ldl)
    add_field("LDL", "number", proposed_from_value="ldl")
    values.change(lead, study, replace(ldl, unit="mg/dl"))
    with pytest.raises(InputError, match="unit must stay while it is used by the field “LDL”"):
        values.change(lead, study, replace(ldl, unit="mmol/L"))


def test_a_value_that_only_a_criterion_names_is_shown_over_time(patients, desk):
    patients(A="LVEF 25%.")
    assert [trend.label for trend in desk("A").page.context["trends"]] == ["Ejection fraction"]
