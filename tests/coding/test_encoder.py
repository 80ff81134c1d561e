"""What the desk does as an encoder: lists, groups, procedures, modifiers, the index and drafted questions."""

import re

import pytest
from django.utils.html import strip_tags

from coding.code_lists import ListedCode, describe_left_out, read_code_list
from coding.details.missing import listed_details
from coding.models import CodeDecision
from ml.codebook.shipped import read_dated_codes
from ml.coder.code_ranges import is_in_ranges
from ml.terminology.codes import Code
from tests.coding.edits import accept, accept_all, add_list, make_principal, set_admitting, set_disposition, set_poa
from tests.releases import install_part
from webapp.audit.models import Entry
from webapp.catalogue.actions import add_file
from webapp.catalogue.releases import Releases

STAY = """Admitted with congestive heart failure and pneumonia. An echocardiogram showed an ejection
fraction of 25%. There was no pulmonary edema. She has a cat."""


def words_of(reply):
    return " ".join(strip_tags(reply.text).split())


@pytest.fixture
def stay(visit, desk_at, version):
    install_part("E11", "I1", "I21", "I50", "J18", "J96", "K35", "M17", "N17", "R06", "Z66")
    return desk_at(visit(STAY))


@pytest.fixture
def cpt(administrator, tmp_path):
    path = tmp_path / "cpt.csv"
    path.write_text("code,title\n43246,Placing a feeding tube\n99213,An office visit\n00100,Anesthesia\n")
    add_file(administrator, path, system="CPT")


@pytest.mark.quick
def test_one_step_accepts_every_suggestion_and_one_undoes_it(desk):
    desk.does(accept_all("I50.22", "R50.9"))
    assert desk.codes == ["I50.22", "R50.9"]
    assert desk.evidence("R50.9") == [("fever", "negated")]
    desk.undo()
    assert desk.codes == []


@pytest.mark.quick
def test_what_counts_as_a_list(stay, cpt):
    lists = {
        "J189, I10, E119": "J18.9 I10 E11.9",
        "i10;I10\nj18.9\t0DTJ4ZZ": "I10 J18.9 0DTJ4ZZ",
        "1. J18.9 Pneumonia (Y)\n2. E11.9 T2DM on 500 mg, B12 low\n3. I50.99 Heart failure.": "J18.9 E11.9 I50.99",
        '"J18.9","I10"/E11.9 *N17.9': "J18.9 I10 E11.9 N17.9",
        "1.J18.9 2.I10 10.0DTJ4ZZ": "J18.9 I10 0DTJ4ZZ",
        "J18.9-Y I10-Hypertension E11.9:T2DM N17.9—AKI B12-deficient": "J18.9 I10 E11.9 N17.9",
        "I10-I16 J18.9 E11.9": "J18.9 E11.9",
        "428.22 I10 250.00": "428.22 I10 250.00",
        "I50.- I10": "I50 I10",
        "99213-25-lt": "99213-25-LT",
        "I10 43246": "I10 43246",
        "I10": "",
        "T2DM B12": "",
        "BMI 42": "",
        "hypertension I10": "",
        "COVID-19 pneumonia": "",
    }

    def read(text):
        listed = read_code_list(Releases(stay.chart.date), text)
        return " ".join("-".join([code.code, *modifiers]) for code, modifiers in listed)

    assert {text: read(text) for text in lists} == lists


def test_a_list_keeps_its_order_and_brings_its_principal(stay):
    assert "Add these 3 codes" in words_of(stay.post("search", query="J189, I10, E119"))
    stay.does(add_list("J189, I10, E119"))
    assert stay.codes == ["J18.9", "I10", "E11.9"] and stay.now.is_first_diagnosis_principal
    stay.does(add_list("N17.9 I10"))
    assert stay.codes == ["J18.9", "I10", "E11.9", "N17.9"]
    assert stay.tries(add_list("heart failure")).status_code == 422


def test_a_search_for_one_code_offers_each_code_of_a_list(stay):
    found = stay.post("search", query="1. I509 Heart failure, 2. e11.9; I509", purpose="admitting").text
    assert re.findall(r'data-code="(\S+)"', found) == ["ICD10CM:I50.9", "ICD10CM:E11.9"]


def test_a_list_names_what_it_leaves_out(stay):
    pasted = "I10 HTN, I50 failure, E1199 T2DM on 500 mg, 99213 visit, 0DTJ4Z, J18.9"
    told = "Not taken for codes: I50, E1199, 99213, 0DTJ4Z."
    assert told in words_of(stay.post("search", query=pasted))
    assert told in stay.does(add_list(pasted)).text and stay.codes == ["I10", "J18.9"]
    assert stay.chart.steps.last().said == "Added I10, J18.9"


def test_a_list_does_not_choose_between_a_codes_modifiers(stay, cpt):
    assert "listed twice" in stay.tries(add_list("I10 43246-LT 43246-RT")).text and not stay.codes


def test_the_desk_shows_the_group_and_what_another_principal_would_give(stay):
    shown = words_of(stay.does(add_list("J18.9 J96.01 N17.9 Z66")))
    assert "DRG 193 weight 1.3144 Simple Pneumonia and Pleurisy with MCC" in shown
    assert "Estimated by MS-DRG v43.1, CMS-HCC V28" in shown
    assert re.search(r"J96\.01 [^.]* MCC HCC 213", shown) and re.search(r"N17\.9 [^.]* CC", shown)
    assert re.findall(r"If principal: DRG (\d+)", shown) == ["189", "682"]
    # A condition that began in the hospital cannot have led to the admission.
    assert re.findall(r"If principal: DRG (\d+)", words_of(stay.does(set_poa("N17.9", "N")))) == ["189"]
    assert "DRG 189" in words_of(stay.does(make_principal("J96.01"))).rpartition("Principal:")[2]


def test_no_suggestion_is_marked_with_its_payment(desk):
    shown = words_of(desk.open())
    assert "I50.22" in shown and not re.search("HCC|DRG|MCC", shown)


def test_the_stay_takes_its_imported_facts_until_a_coder_changes_them(visit, desk_at, stay):
    desk = desk_at(visit(STAY, note_id="b", encounter_id="F", disposition="20", admitting_diagnosis="R0600"))
    assert "DRG 285" in words_of(desk.does(accept("I21.4")))
    assert desk.now.admitting_diagnosis.code == "R06.00"
    assert "DRG 282" in words_of(desk.does(set_disposition("03"), set_admitting("I21.4")))
    assert desk.tries(set_disposition("99")).status_code == 422
    desk.finish(add_list("I10 0DTJ4ZZ"))
    final = words_of(desk.open())
    assert "DischargedMay 1, 2026 PrincipalI21.4" in final and "Disposition03, Skilled nursing facility" in final
    assert "AdmittingI21.4 ReleasesICD-10-CM FY2026 (April update); ICD-10-PCS FY2026" in final
    assert re.search(r"Diagnoses 1 I21\.4 .* 2 I10 .* Procedures 1 0DTJ4ZZ", final)


def test_a_date_that_the_grouper_lacks_gets_no_group(visit, desk_at, stay):
    desk = desk_at(visit(STAY, note_id="b", encounter_id="F", date="2020-05-01"))
    shown = words_of(desk.does(accept("J18.9")))
    assert "No DRG. The grouper covers discharges from October 2022" in shown and "HCC" not in shown


def test_the_builder_offers_only_valid_values(stay):
    def offered(query, purpose="build"):
        reply = stay.post("search", query=query, purpose=purpose)
        return re.findall(r'data-code="ICD10PCS:(\w+)"', reply.text)

    assert offered("0DTJ") == offered("0dtj", purpose="") == ["0DTJ0", "0DTJ4", "0DTJ7", "0DTJ8"]
    assert offered("0DTJ3") == offered("0DTJ")
    assert offered("0DTJ0Z") == offered("0DTJ0ZZ") == ["0DTJ0ZZ"]
    assert offered("")[0] == "0"
    assert offered("laparoscopic appendectomy", purpose="")[0] == "0DTJ4ZZ"


def test_a_cpt_code_takes_modifiers(stay, cpt):
    assert re.findall(r'data-code="(\S+)"', stay.post("search", query="43246").text) == ["CPT:43246"]
    stay.does(add_list("I10 99213-25"))
    edit = {"do": "modifiers", "code": "CPT:99213"}
    assert stay.tries(edit, modifiers="255").status_code == 422
    assert stay.tries(edit | {"code": "ICD10CM:I10"}, modifiers="25").status_code == 422
    stay.finish(edit | {"modifiers": "25, lt"})
    assert CodeDecision.objects.get(code="99213").modifiers == "25 LT"


def test_the_index_is_browsed_from_a_code(stay):
    of_the_code = stay.post("dock", tab="index", code="ICD10CM:I50.22")
    assert "Failure, heart, systolic, chronic" in words_of(of_the_code)
    term = stay.post("dock", tab="index", place=re.search(r'data-place="(\S+)"', of_the_code.text)[1])
    parent = stay.post("dock", tab="index", place=re.findall(r'data-place="(\S+)"', term.text)[2])
    assert 'data-finds="I50.21"' in parent.text
    assert "Pneumonia" in words_of(stay.post("dock", tab="index", start="pneumon"))


class OpensJustTooLate:
    """Stands for a coder that another thread finishes making right after it has been asked for."""

    is_making = True

    def get_unless_busy(self, sources):
        self.is_making = False


def test_an_index_that_opens_during_a_request_is_not_taken_to_be_empty(stay, monkeypatch):
    monkeypatch.setattr("webapp.catalogue.coder.CACHE", OpensJustTooLate())
    assert "The index is opening." in words_of(stay.post("dock", tab="index", code="ICD10CM:I50.22"))
    monkeypatch.setattr("webapp.catalogue.coder.CACHE", OpensJustTooLate())
    assert "only titles were searched" in words_of(stay.post("search", query="heart failure"))


def test_a_missing_detail_gets_a_question_that_does_not_lead(stay):
    shown = words_of(stay.does(accept("I50.9"), words="congestive heart failure"))
    assert "This code does not give the type or the acuity." in shown
    readings = Entry.objects.filter(action="note.read")
    count_before = readings.count()
    draft = stay.post("draft", code="ICD10CM:I50.9").text
    assert "- “Admitted with congestive heart failure and pneumonia.” (May 1, 2026)" in draft
    assert "an ejection fraction of 25%.”" in draft and "“There was no pulmonary edema.”" in draft
    assert all(
        f"- {answer}" in draft for answer in ("Systolic", "Diastolic", "Acute on chronic", "Unable to determine")
    )
    assert not re.search(r"cat\b|I50|DRG|CC|pay", draft)
    assert readings.count() == count_before + 1
    assert "This code does not give" not in words_of(stay.does(accept("I50.22")))
    assert stay.post("draft", code="ICD10CM:I50.22").status_code == 422
    stay.does(accept("M17.10"))
    assert "What is the side" in stay.post("draft", code="ICD10CM:M17.10").text


def test_each_listed_detail_names_real_codes():
    current = [code.code for code in read_dated_codes() if code.is_current and code.billable]
    for detail in listed_details():
        for item in f"{detail.codes} {detail.unless}".split():
            assert any(is_in_ranges(code, item) for code in current if code[0] == item[0]), item


def test_a_modifier_after_a_space_is_not_dropped_unsaid():
    listed = [ListedCode(Code("CPT", "99213")), ListedCode(Code("CPT", "20610"))]
    assert describe_left_out("9. 20610 10. 99213 25", listed) == "If 25 is a modifier of 99213, write 99213-25."
