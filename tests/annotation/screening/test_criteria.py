"""A study's codes and criteria flag patients and rule them out, and follow the record as it changes."""

from itertools import pairwise

import pytest

from annotation.screening import queries, sources
from annotation.screening.actions import audits, deciding
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.criteria.of_patient import criteria_of_patient
from annotation.screening.criteria.verdicts import count_verdicts, ruled_out_by_criterion
from annotation.screening.flow import flow_boxes
from annotation.screening.models import Candidate, Recheck, Standing
from annotation.screening.note_texts import NoteTexts
from annotation.screening.outline import RecordOutline
from annotation.screening.population import Population
from annotation.studies import actions as studies
from annotation.studies.definitions import Definition
from ml.criteria.criteria import Criteria
from ml.errors import InputError
from tests.support import run_jobs
from webapp.audit.models import Entry
from webapp.notes.actions.undoing import start_undoing
from webapp.notes.models import Note

ADULT = {"kind": "age", "youngest": 18}
DIALYSIS = {"kind": "mention", "terms": ["dialysis"]}
ESRD = {"kind": "codes", "codes": ["N18.6"]}
COPD = {"kind": "cases", "condition": "COPD"}
LOW_EF = {"kind": "value", "name": "ef", "comparison": "at_most", "limit": 40}


def note(patient, text, **columns):
    return {"note_id": columns.pop("id", patient), "patient_id": patient, "text": text, **columns}


def coded(note_id, code):
    return {"note_id": note_id, "code": code}


def condition(code, patient="p", status="confirmed", version=1):
    return {
        "resourceType": "Condition",
        "id": "c1",
        "meta": {"versionId": str(version)},
        "subject": {"reference": f"Patient/{patient}"},
        "verificationStatus": {"coding": [{"code": status}]},
        "code": {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code}]},
    }


def standings(study):
    candidates = Candidate.objects.filter(study=study).exclude(standing=Standing.UNFLAGGED)
    return {each.patient.identifier: Standing(each.standing).key for each in candidates}


def causes(study):
    return dict(queries.current_flags(study).values_list("note__identifier", "causes"))


@pytest.fixture
def set_criteria(lead, study):
    def change(of=study, **lists):
        studies.change_criteria(lead, of, Criteria.from_json(lists))
        run_jobs()

    return change


@pytest.fixture
def undo(lead):
    def run(source):
        start_undoing(lead, source)
        run_jobs()

    return run


@pytest.fixture
def copd(lead, project):
    return studies.create(lead, project, Definition("COPD", ["COPD"], [], ""))


@pytest.fixture
def decide_in(nurse):
    def run(study, patient, outcome):
        candidate = Candidate.objects.get(study=study, patient__identifier=patient)
        seen = list(candidate.patient.notes.filter(is_current=True).order_by("pk").values_list("pk", flat=True))
        deciding.decide(nurse, candidate, outcome, seen, FindingDetails(evidence=seen[:1]), candidate.decision_id)
        run_jobs()

    return run


def test_the_template_flags_a_low_ejection_fraction_and_a_code_and_rules_out_a_child(study, add_notes, nurse):
    notes = [
        note("low", "LVEF of 20% to 25%.", age=70),
        note("normal", "LVEF 60%.", age=70),
        note("coded", "Short of breath.", age=70),
        note("child", "Has CHF.", age=13),
        note("ageless", "Has CHF."),
    ]
    add_notes(notes, [coded("coded", "I50.22"), coded("normal", "I10")])
    assert standings(study) == {"low": "waiting", "coded": "waiting", "child": "ruled_out", "ageless": "waiting"}
    assert causes(study) == {
        "low": ["Ejection fraction of 40% or less"],
        "coded": ["Its encounter is coded I50.22"],
        "child": None,
        "ageless": None,
    }
    assert queries.queue(nurse, study).count() == 3
    assert ruled_out_by_criterion(study) == {"Not met: Age 18 or over": 1}
    for box, below in pairwise(flow_boxes(study)[1:]):
        assert box.number - sum(box.leaving.values()) + sum(box.joining.values()) == below.number


def test_a_code_that_comes_later_flags_and_undoing_it_takes_the_flag_away(study, add_notes, undo):
    add_notes([note("p", "Short of breath.")])
    codes = add_notes([], [coded("p", "I50.9")])
    assert standings(study) == {"p": "waiting"}
    undo(codes)
    assert (standings(study), causes(study), Recheck.objects.count()) == ({}, {}, 0)


def test_changing_the_studys_codes_changes_its_flags(study, lead, add_notes):
    add_notes([note("p", "Well."), note("q", "Well.")], [coded("p", "I50.9"), coded("q", "I42.0")])
    studies.change(lead, study, Definition(study.condition, study.terms, ["I42"], ""))
    run_jobs()
    assert standings(study) == {"q": "waiting"}
    assert study.criteria


def test_a_diagnosis_with_no_encounter_flags_one_note_for_as_long_as_it_stands(
    study, add_notes, add_files, decide, undo
):
    add_notes([note("p", "Well.", id="old", date="2020-01-01"), note("p", "Fine.", id="near", date="2024-01-01")])
    add_files({"Condition.ndjson": [condition("I50.9")]})
    assert causes(study) == {"near": ["The patient has I50.9 on record"]}
    decide("p", "not_a_case")
    add_notes([note("p", "Still well.", id="nearer", date="2025-01-01")])
    assert standings(study) == {"p": "not_a_case"}
    retraction = add_files({"Condition.ndjson": [condition("I50.9", status="refuted", version=2)]})
    assert causes(study) == {}
    undo(retraction)
    assert list(causes(study)) == ["nearer"]


def test_undoing_a_diagnosis_takes_its_flag_away(study, add_notes, add_files, undo):
    add_notes([note("p", "Well.")])
    undo(add_files({"Condition.ndjson": [condition("I50.9")]}))
    assert standings(study) == {}


@pytest.mark.parametrize(("status", "standing"), [("confirmed", "ruled_out"), ("differential", "waiting")])
def test_only_a_firm_diagnosis_rules_a_patient_out(study, add_notes, add_files, set_criteria, status, standing):
    set_criteria(exclude=[ESRD])
    add_notes([note("p", "Has CHF.")])
    add_files({"Condition.ndjson": [condition("N18.6", status=status)]})
    assert standings(study) == {"p": standing}


def test_a_patient_with_no_codes_is_not_ruled_out_for_lacking_one(study, add_notes, set_criteria):
    set_criteria(include=[ESRD])
    add_notes([note(name, "Has CHF.") for name in "abc"], [coded("a", "N18.6"), coded("b", "I10")])
    assert standings(study) == {"a": "waiting", "b": "ruled_out", "c": "waiting"}


def test_a_birth_date_that_comes_later_rules_a_child_out_until_it_is_undone(study, add_notes, add_files, undo):
    add_notes([note("p", "Has CHF.", date="2024-01-01")])
    details = add_files({"Patient.ndjson": [{"resourceType": "Patient", "id": "p", "birthDate": "2011-01-01"}]})
    assert standings(study) == {"p": "ruled_out"}
    undo(details)
    assert standings(study) == {"p": "waiting"}


def test_an_unflagged_note_can_rule_out_and_its_amendment_brings_the_patient_back(study, add_notes, set_criteria):
    set_criteria(exclude=[DIALYSIS])
    add_notes([note("p", "Has CHF."), note("p", "On dialysis.", id="second")])
    assert Candidate.objects.get().ruled_out_by == "Excluded: A note mentions “dialysis”"
    assert not sources.background_notes(study).exists()
    add_notes([note("p", "Not on dialysis.", id="second")])
    assert standings(study) == {"p": "waiting"}
    assert Candidate.objects.get().waiting_since


def test_criteria_never_undo_a_decision(study, add_notes, set_criteria, decide):
    add_notes([note(name, "Has CHF, on dialysis.") for name in ("case", "rejected", "waiting")])
    decide("case", "case")
    decide("rejected", "not_a_case")
    set_criteria(exclude=[DIALYSIS])
    add_notes([note("rejected", "CHF again.", id="later")])
    assert standings(study) == {"case": "case", "rejected": "not_a_case", "waiting": "ruled_out"}
    set_criteria()
    assert standings(study) == {"case": "case", "rejected": "waiting", "waiting": "waiting"}


def test_removing_a_criterion_takes_its_flags_away(study, add_notes, set_criteria):
    add_notes([note("p", "EF 20%.")])
    set_criteria()
    assert (standings(study), causes(study)) == ({}, {})


def test_another_studys_cases_flag_and_follow_its_decisions(study, copd, add_notes, set_criteria, decide_in):
    set_criteria(flags=[COPD])
    add_notes([note("p", "Has COPD."), note("p", "Well.", id="other")])
    assert standings(study) == {}
    decide_in(copd, "p", "case")
    assert causes(study) == {"p": ["A case in the study “COPD”"]}
    decide_in(copd, "p", "not_a_case")
    assert standings(study) == {}


def test_a_patient_whom_the_other_study_has_yet_to_decide_stays(study, copd, add_notes, set_criteria, decide_in):
    set_criteria(include=[COPD])
    add_notes([note("both", "CHF and COPD."), note("one", "Has CHF.")])
    assert standings(study) == {"both": "waiting", "one": "ruled_out"}
    decide_in(copd, "both", "not_a_case")
    assert standings(study) == {"both": "ruled_out", "one": "ruled_out"}


def test_renaming_a_study_keeps_the_criteria_that_name_it(study, copd, lead, add_notes, set_criteria, decide_in):
    set_criteria(exclude=[COPD])
    add_notes([note("p", "CHF and COPD.")])
    studies.change(lead, copd, Definition("Emphysema", copd.terms, [], ""))
    decide_in(copd, "p", "case")
    assert ruled_out_by_criterion(study) == {"Excluded: A case in the study “Emphysema”": 1}


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (LOW_EF | {"name": "ldl"}, "no value called “ldl”"),
        ({"kind": "codes", "codes": ["I48", "Flutter"]}, "is not a code"),
        ({"kind": "cases", "condition": "Gout"}, "no other study"),
        ({"kind": "cases", "condition": "heart failure"}, "no other study"),
        (COPD, "rest on this study"),
    ],
)
def test_criteria_that_the_project_cannot_have_are_refused(copd, set_criteria, criterion, message):
    set_criteria(of=copd, flags=[{"kind": "cases", "condition": "Heart failure"}])
    with pytest.raises(InputError, match=message):
        set_criteria(include=[criterion])


def test_each_criterion_counts_its_patients_in_one_query(study, add_notes, set_criteria, django_assert_num_queries):
    either = {"kind": "group", "joining": "any", "members": [DIALYSIS, ESRD]}
    set_criteria(flags=[LOW_EF], include=[ADULT], exclude=[either])
    notes = [note("a", "EF 20%.", age=50), note("b", "CHF, EF 60%, on dialysis."), note("c", "CHF.", age=5)]
    add_notes([*notes, note("unflagged", "Well.")], [coded("a", "I10")])
    with django_assert_num_queries(1):
        counts = count_verdicts(study, study.parsed_criteria)
    assert counts.flagged == 3
    assert [(each.met, each.not_met, each.unknown, each.kept, each.left) for each in counts.criteria] == [
        (1, 1, 1, None, None),
        (1, 1, 1, 2, 2),
        (1, 1, 1, 2, 1),
        (1, 2, 0, None, None),
        (0, 1, 2, None, None),
    ]


def test_a_patients_criteria_have_their_evidence_and_a_quote_is_audited(study, add_notes, set_criteria, nurse):
    set_criteria(flags=[LOW_EF], include=[ADULT], exclude=[DIALYSIS])
    add_notes([note("p", "Echo: LVEF of 25%.", age=70), note("p", "On dialysis.", id="unshown", age=70)])
    shown, unshown = Note.objects.order_by("pk")
    rows = criteria_of_patient(
        study, RecordOutline(study, shown.patient_id), NoteTexts(shown.patient_id), nurse, {shown.pk}
    )
    assert {title: [(row.verdict, row.rules_out, row.evidence) for row in each] for title, each in rows.items()} == {
        "Also flags": [("met", False, [("LVEF of 25%", None, f"{shown.pk}-6-17")])],
        "Include": [("met", False, [("Age 70", shown.pk, "")])],
        "Exclude": [("met", True, [("dialysis", None, f"{unshown.pk}-3-11")])],
    }
    assert list(Entry.objects.filter(user_id=nurse.pk).values_list("subject_id", flat=True)) == [unshown.pk]


def test_the_lead_lists_finds_and_opens_a_patient_who_is_ruled_out(study, add_notes, lead, browser_of, url, candidate):
    add_notes([note("child", "Has CHF.", age=13)])
    client = browser_of(lead)
    assert "Not met: Age 18 or over" not in client.get(url("patients")).text
    assert "Not met: Age 18 or over" in client.get(url("patients") + "?show=ruled-out").text
    assert "Not met: Age 18 or over" in client.post(url("find"), {"patient": "chi"}, follow=True).text
    assert client.get(url("candidate", candidate("child"))).status_code == 200


def test_an_audit_leaves_out_only_those_ruled_out_by_age_sex_or_dates(
    study, lead, nurse, add_notes, set_criteria, decide, browser_of
):
    set_criteria(include=[ADULT], exclude=[DIALYSIS])
    add_notes(
        [
            note("case", "Has CHF.", age=70),
            note("flagged child", "Has CHF.", age=13),
            note("well child", "Well.", age=9),
            note("grown", "Has CHF.", age=17),
            note("grown", "Well.", id="as an adult", age=19),
            note("excluded", "CHF, on dialysis.", age=60),
            note("ageless", "Well."),
        ]
    )
    decide("case", "case")
    audit = audits.start(lead, study, target=80, size=3)
    assert {seat.patient.identifier for seat in audit.seats.all()} == {"grown", "excluded", "ageless"}
    assert (audit.flagged, audit.found, audit.undecided, audit.unflagged, audit.ruled_out) == (1, 1, 0, 3, 2)
    assert (audit.outside, audit.method["criteria"]) == ({"Not met: Age 18 or over": 2}, study.criteria)

    seat = audit.seats.get(patient__identifier="excluded")
    audits.save_finding(nurse, seat, "case", FindingDetails(evidence=[seat.notes.get().pk]))
    audits.close(lead, audit, with_unread=True)
    snapshot = Population(study).take_snapshot()
    assert (standings(study)["excluded"], snapshot.found, snapshot.known_missed) == ("case", 1, 1)
    set_criteria()
    statement = browser_of(lead).get(audit.get_absolute_url()).text
    for words in ("Included: Age 18 or over.", "left out. Not met: Age 18 or over", "Exclusion criteria: A note"):
        assert words in statement


def test_the_desk_says_why_a_note_with_no_term_is_flagged_and_marks_its_value(study, add_notes, desk):
    add_notes([note("p", "Echo: LVEF of 25%.")], [coded("p", "I50.22")])
    page = desk("p").text
    assert "Ejection fraction of 40% or less. Its encounter is coded I50.22." in page
    assert '<mark data-for="term">LVEF of 25%</mark>' in page
    assert "Unknown</span> Age 18 or over" in page
    assert "reads like" not in page
