"""The real coder at the desk, on plain cases."""

import csv
from datetime import date

import pytest
from django.urls import reverse

from coding.actions import suggesting
from coding.actions.charts import store_suggestions
from coding.models import Chart, Suggestion, version_in_use
from ml.errors import InputError
from ml.releases.parts import ReleaseFileKind, ReleasePart
from ml.terminology.concepts import CodeConcept
from tests.coding.edits import (
    accept,
    make_principal,
    reject,
    set_date,
    set_setting,
    swap,
)
from tests.releases import install_part
from tests.support import run_jobs
from webapp.accounts import actions as accounts
from webapp.accounts import tokens
from webapp.audit.models import Entry
from webapp.catalogue.actions import add_parts
from webapp.jobs.models import Job
from webapp.notes.models import Patient
from webapp.portal.erasure import erase_patient
from webapp.registry import actions as registry
from webapp.registry.models import ModelKind, ModelVersion, model_folder

SENTENCE = "Acute on chronic systolic heart failure, hypertension, CKD 3b"
SUMMARY = f"😀 HOSPITAL COURSE: She did well.\n\nDISCHARGE DIAGNOSES: {SENTENCE}."
CODES = ["I13.0", "I50.23", "N18.32"]
UNCERTAIN = "FINAL DIAGNOSES:\n1. Probable pneumonia.\n2. Hypertension."


@pytest.fixture(autouse=True)
def release(db):
    install_part("I1", "I50", "N18", "J18")


def suggested(chart):
    return list(
        chart.suggestions.filter(is_current=True, suggested=True).order_by("place").values_list("code", flat=True)
    )


def as_lead(lead, browser_of, page):
    browser_of(lead).post(reverse(f"coding:{page}", args=[lead.memberships.get().project_id]))
    run_jobs()


def test_suggestions_start_with_the_first_coder_and_then_come_with_each_note(visit, member, project):
    earlier = visit(SUMMARY)
    assert not ModelVersion.objects.exists()
    member("coder")
    member("coder")
    run_jobs()
    assert suggested(earlier) == suggested(visit(SUMMARY, "b", "F")) == CODES
    assert ModelVersion.objects.get() == version_in_use(project.pk)


def test_a_long_listing_does_not_start_a_job_for_each_of_its_turns(add_notes, coder, monkeypatch):
    monkeypatch.setattr("coding.tasks.listing.NOTES_IN_A_TURN", 2)
    monkeypatch.setattr("coding.tasks.suggesting.CHARTS_IN_A_CHUNK", 1)
    run_jobs()
    Job.objects.all().delete()
    add_notes([{"note_id": f"n{number}", "patient_id": f"p{number}", "text": SUMMARY} for number in range(15)])
    assert [suggested(chart) for chart in Chart.objects.all()] == [CODES] * 15
    assert Job.objects.filter(kind="suggest").count() == 2, "One begins with the listing, and one follows its end."


def test_a_coder_who_joins_does_not_displace_the_model_in_use(version, member, project):
    member("coder")
    assert ModelVersion.objects.get() == version_in_use(project.pk) == version


def test_the_desk_waits_for_them(visit, desk_at, project, lead):
    suggesting.pause(lead, project)
    desk = desk_at(visit(SUMMARY))
    suggesting.resume(lead, project)
    ready = f"{desk.url('ready')}?seen={desk.seen}"
    assert ready in desk.open().text and desk.client.get(ready).status_code == 204
    run_jobs()
    sheet = desk.client.get(ready).text
    assert "I13.0" in sheet and "are on their way" not in sheet


def test_the_lead_pauses_resumes_and_suggests_again(visit, desk_at, lead, project, browser_of):
    begun = desk_at(visit(SUMMARY))
    begun.does(accept("I50.23"), reject("N18.32"))
    suggesting.suggest_again(lead, project)
    as_lead(lead, browser_of, "pause")
    later = visit(SUMMARY, "b", "F")
    assert not suggested(later) and suggested(begun.chart) == CODES
    assert not Suggestion.objects.filter(is_current=False).exists(), "The job that was waiting must stop too."
    with pytest.raises(InputError, match="paused"):
        suggesting.suggest_again(lead, project)
    as_lead(lead, browser_of, "resume")
    first = later.suggestions.get(code="I13.0")
    as_lead(lead, browser_of, "suggest_again")
    assert later.suggestions.get(code="I13.0", is_current=True) != first
    assert begun.codes == ["I50.23"] and [each.code for each in begun.now.needing_decision] == ["I13.0"]
    audited = Entry.objects.filter(action__startswith="suggestions.", user_id=lead.pk).order_by("pk")
    assert [each.action.split(".")[1] for each in audited] == ["redo", "pause", "resume", "redo"]


def test_a_chart_that_a_coder_has_open_goes_before_the_backlog(visit, desk_at, lead, project):
    older, newer = visit(SUMMARY), visit(SUMMARY, "b", "F", date="2026-06-01")
    desk_at(newer)
    suggesting.suggest_again(lead, project)
    run_jobs()
    read = Entry.objects.filter(action="chart.suggest").order_by("pk").values_list("subject_id", flat=True)
    assert list(read) == [older.pk, newer.pk, newer.pk, older.pk]


def test_with_no_setting_it_is_judged_and_a_coders_change_suggests_again(visit, desk_at):
    desk = desk_at(visit(UNCERTAIN, setting=None))
    assert "Outpatient, judged from the notes" in desk.page.text and suggested(desk.chart) == ["I10"]
    desk.does(accept("I10"))
    assert not desk.now.errors
    reply = desk.does(set_setting("inpatient"))
    assert "judged from" not in reply.text and "New suggestions are on their way" in reply.text
    run_jobs()
    assert "J18.9" in suggested(desk.chart) and [each.rule for each in desk.now.errors] == ["present_on_admission"]
    desk.undo()
    run_jobs()
    assert suggested(desk.chart) == desk.codes == ["I10"]


def test_the_judgement_follows_the_notes_and_gives_way_to_a_stated_setting(visit):
    def judged(chart):
        return chart.setting, chart.is_setting_judged

    assert judged(visit(UNCERTAIN, setting=None)) == ("outpatient", True)
    assert judged(visit(SUMMARY, "b", setting=None)) == ("inpatient", True)
    assert judged(visit("Seen.", "c", setting="outpatient")) == ("outpatient", False)


def test_only_codes_of_the_encounters_date_are_suggested(visit, desk_at):
    desk = desk_at(visit(SUMMARY, date="2015-09-30"))
    assert not suggested(desk.chart) and "began on Oct 1, 2015" in desk.page.text
    desk.does(set_date("2019-05-01"))
    run_jobs()
    assert "I13.0" in suggested(desk.chart) and "N18.32" not in suggested(desk.chart)


def test_suggestions_for_a_setting_that_has_since_changed_leave_the_chart_pending(visit, desk_at, project):
    desk = desk_at(visit(SUMMARY))
    desk.does(set_date(date(2026, 6, 1)))
    being_read = Chart.objects.get()
    desk.does(set_setting("outpatient"))
    store_suggestions(version_in_use(project.pk), being_read, [])
    assert Chart.objects.get().is_pending


def test_each_shows_its_sentence_and_why_and_the_set_passes_the_checks_in_whatever_order_it_is_accepted(visit, desk_at):
    visit("Seen <b>today</b>.", "first", date="2026-04-30")
    desk = desk_at(visit(SUMMARY.replace("3b", "3b <i>")))
    shown = desk.page.context["suggested"]
    assert [(row.code, row.is_principal) for row in shown] == list(zip(CODES, [True, False, False], strict=True))
    assert "<b>Discharge diagnoses:</b> <q>Acute on chronic systolic heart failure</q>, hyp" in desk.page.text
    assert "<b>Index:</b> Failure, heart, systolic" in desk.page.text and "3b <i>" not in desk.page.text
    assert "guideline I.C.9.a" in desk.post("dock", tab="why", code="ICD10CM:I13.0").text
    desk.does(accept("N18.32", "Y"), accept("I13.0", "Y"), accept("I50.23", "Y"))
    assert desk.codes == CODES and not desk.now.findings


def test_the_proposed_principal_needs_no_choosing_but_one_that_only_stands_first_does(visit, desk_at):
    desk = desk_at(visit(SUMMARY))
    assert "not chosen yet" in desk.does(accept("N18.32"), accept("I50.23")).text
    assert "Principal: <strong>I13.0" in desk.does(accept("I13.0")).text
    assert "Principal: <strong>I11.0" in desk.does(swap("I13.0", "I11.0")).text
    assert "not chosen yet" in desk.does(reject("I11.0")).text


def test_a_swapped_code_has_its_suggestions_place_and_a_chosen_principal_stays(visit, desk_at):
    desk = desk_at(visit(SUMMARY))
    desk.does(swap("I50.23", "I50.22"), accept("I13.0"), accept("N18.32"))
    assert desk.codes == ["I13.0", "I50.22", "N18.32"]
    other = desk_at(visit(SUMMARY, "b", "F"))
    other.does(make_principal("J18.9"), accept("N18.32"), accept("I13.0"))
    assert other.codes == ["J18.9", "I13.0", "N18.32"]


def test_the_api_and_the_export_give_the_reason_and_its_words_only_on_request(visit, coder, lead, project, browser_of):
    chart, client = visit(SUMMARY), browser_of(lead)
    base = f"/api/v1/projects/{project.pk}"
    headers = {"Authorization": f"Bearer {tokens.create(coder, 'A test', 1)}"}
    plain = client.get(f"{base}/suggestions/?suggested=true", headers=headers)
    rows = plain.json()["results"]
    assert [(row["order"], row["code"], row["principal"]) for row in rows] == [
        (1, "I13.0", True),
        (2, "I50.23", False),
        (3, "N18.32", False),
    ]
    start = SUMMARY.index(SENTENCE)
    assert rows[1]["reason"]["sentence"] == {"note_id": "a", "start": start, "end": start + len(SENTENCE)}
    assert "CKD 3b" not in plain.text and "Discharge diagnoses" not in plain.text
    assert not Entry.objects.filter(action="note.read").exists()
    export = client.get(reverse("portal:export", args=[project.pk, "suggestions", "csv"]), {"text": "on"})
    first = next(csv.DictReader(export.getvalue().decode("utf-8-sig").splitlines()))
    assert (first["principal"], first["section"], first["sentence_text"]) == ("True", "Discharge diagnoses", SENTENCE)
    assert Entry.objects.filter(action="note.export").exists()

    def accept_by_api(code, **more):
        url, sent = f"{base}/encounters/{chart.pk}/accept/", {"code": code, **more}
        return [each["code"] for each in client.post(url, sent, "application/json", headers=headers).json()["codes"]]

    accept_by_api("N18.32")
    assert accept_by_api("I50.23") == ["N18.32", "I50.23"]
    assert accept_by_api("I13.0", in_coding_order=True) == ["I13.0", "N18.32", "I50.23"]


def test_a_sentence_goes_with_its_note_when_that_is_moved_and_then_erased(visit, desk_at, lead, project, administrator):
    visit("Seen today.", "stays")
    desk = desk_at(visit(SUMMARY))
    desk.does(accept("I50.23"))
    suggesting.pause(lead, project)
    visit(SUMMARY, encounter_id="F")
    for page in (desk.open(), desk.post("dock", tab="why", code="ICD10CM:I50.23")):
        assert "Failure, heart" in page.text and "CKD 3b" not in page.text
    erase_patient(administrator, Patient.objects.get(identifier="P-F"))
    stored = str(list(desk.chart.suggestions.values()))
    assert "Failure, heart" in stored and "CKD 3b" not in stored and "Discharge diagnoses" not in stored
    assert "Failure, heart" in desk.open().text


def test_procedures_of_a_loaded_release_are_suggested_only_for_an_inpatient(visit, coder):
    procedure = CodeConcept("ICD10PCS", "0DTJ4ZZ", "Resection of appendix", "", "0DT")
    add_parts(None, [ReleasePart("Invented procedures", "ICD10PCS", ReleaseFileKind.CODES, None, [procedure])])
    text = f"{SUMMARY}\n\nPROCEDURE: Resection of appendix."
    assert visit(text).suggestions.filter(code="0DTJ4ZZ").exists()
    outpatient = visit(text, "b", "F", setting="outpatient")
    assert set(outpatient.suggestions.values_list("system", flat=True)) == {"ICD10CM"}
    assert not Job.objects.filter(status="failed").exists()


def test_the_code_book_has_no_folder_to_copy_or_remove(coder, lead, member, project):
    other, version = accounts.create_project(None, "Other"), version_in_use(project.pk)
    accounts.add_person(None, other, lead.username, "", ["lead"])
    assert version.model_kind is ModelKind.CODE_BOOK
    with pytest.raises(InputError, match="needs no copying"):
        registry.copy(lead, version, other)
    with pytest.raises(ValueError, match="no folder"):
        model_folder(version.folder)
