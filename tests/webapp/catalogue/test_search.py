from datetime import date

import pytest

from ml.releases.parts import ReleaseFileKind, ReleasePart
from ml.terminology.codes import Code
from ml.terminology.concepts import CodeConcept
from ml.terminology.lookup import unknown_short_words
from tests.releases import install_part
from webapp.catalogue import search
from webapp.catalogue.actions import add_parts
from webapp.catalogue.releases import Releases

FIRST_FOUND = {
    "chf": "I50.9",
    "afib": "I48.91",
    "heart failure acute systolic": "I50.21",
    "acute syst heart fail": "I50.21",
    "i5021": "I50.21",
    " I50.21 ": "I50.21",
    "atrial fibrilation, paroxysmal": "I48.0",
    "gallbladder calculus with acute cholecystitis without obstruction": "K80.00",
    "gallbladder calculus with acute cholecystitis with obstruction": "K80.01",
    "T2DM": "E11.9",
    "diabetes with CKD": "E11.22",
}


@pytest.fixture
def releases(db):
    install_part("E11", "I11", "I48", "I50", "K80")
    return Releases(None)


def codes(found):
    return [each.entry.code for each in found]


def test_codes_titles_and_abbreviations(releases):
    assert {query: codes(search.find(releases, query))[0] for query in FIRST_FOUND} == FIRST_FOUND


@pytest.mark.parametrize("query", ["", "   ", "of the", "%_\\'\"", "zzzzzzzz", "😀"])
def test_what_names_no_code_finds_none(releases, query):
    assert search.find(releases, query) == []


def test_the_coders_look_up_comes_first_with_its_path_and_no_code_comes_twice(releases):
    found = search.find(releases, "acute on chronic systolic heart failure")
    assert found[0].entry.code == "I50.23" and found[0].term.startswith("Failure, heart, systolic, acute")
    assert len(set(codes(found))) == len(found) > 3


def test_the_look_up_gives_the_codes_of_the_encounters_day(db):
    install_part("I42")
    days = (date(2026, 9, 30), date(2026, 10, 1), date(2031, 1, 1), None)
    first = [codes(search.find(Releases(day), "dilated cardiomyopathy"))[0] for day in days]
    assert first == ["I42.0", "I42.00", "I42.00", "I42.00"]


def test_a_path_is_shown_only_for_the_code_that_it_leads_to(db):
    install_part("N39")
    found = search.find(Releases(None), "urinary infection")
    assert [each.entry.code for each in found if each.term == found[0].term] == ["N39.0"]


def test_a_word_that_is_half_typed_still_counts(db):
    install_part("G89", "I00", "N17", "R10")
    assert codes(search.find(Releases(None), "acute kid"))[0] == "N17.9"


def test_the_start_of_a_code_lists_those_below_it(releases):
    assert codes(search.find(releases, "i50.2")) == ["I50.2", "I50.20", "I50.21", "I50.22", "I50.23"]


def test_a_swap_offers_the_more_specific_codes_and_then_the_siblings(releases):
    release = releases.diagnoses
    assert codes(search.neighbours(release, Code("ICD10CM", "I50.22"))) == ["I50.20", "I50.21", "I50.23", "I50"]
    offered = codes(search.neighbours(release, Code("ICD10CM", "I50.2")))
    assert offered[:5] == ["I50.20", "I50.21", "I50.22", "I50.23", "I50.1"]


def test_the_index_of_procedures_leads_to_the_start_of_a_code(releases):
    titles = {"0DTJ0ZZ": "Resection of Appendix, Open Approach", "0DTJ4ZZ": "Resection of Appendix, Closed Approach"}
    listed = [CodeConcept("ICD10PCS", code, title, "0DT", "0DT") for code, title in titles.items()]
    index = [CodeConcept("ICD10PCS", "0DTJ", "", synonyms=("Appendectomy",))]
    day = date(2025, 10, 1)
    add_parts(
        None,
        [
            ReleasePart("a", "ICD10PCS", ReleaseFileKind.CODES, day, listed),
            ReleasePart("b", "ICD10PCS", ReleaseFileKind.INDEX, day, index),
        ],
    )
    found = search.find(Releases(None), "appendectomy")[0]
    assert (found.entry.code, found.entry.title, found.entry.is_billable) == ("0DTJ", "Resection, Appendix …", False)
    assert search.find(Releases(None), "appendectomy", with_procedures=False) == []


@pytest.mark.parametrize(
    ("query", "unknown"), [("UPJ obstruction", ["UPJ"]), ("chf of obst", []), ("left arms", []), ("type 2 obs", [])]
)
def test_a_short_word_that_no_code_has_is_named(query, unknown):
    assert unknown_short_words(query, ["Esophageal obstruction", "Left arm", "Type 1"]) == unknown


ONCE_MISSED = {
    "former smoker": "Z87.891",
    "on coumadin": "Z79.01",
    "metformin": "Z79.84",
    "family hx cad": "Z82.49",
    "BMI 42": "Z68.41",
    "pnuemonia": "J18.9",
    "high cholesterol": "E78.00",
    "elevated liver enzymes": "R74.8",
    "diabetes with CKD": "E11.22",
}


def test_everyday_wordings_find_their_codes_first_beside_the_codes_that_they_once_found(db):
    install_part("E11", "E78", "F17", "I10", "I25", "J18", "O10", "O14", "R74", "T45", "Z68", "Z79", "Z82", "Z87")
    releases = Releases(date(2026, 11, 2))
    assert {query: codes(search.find(releases, query))[0] for query in ONCE_MISSED} == ONCE_MISSED


def test_another_code_sets_match_for_the_whole_query_follows_the_likely_diagnoses(releases):
    titles = {"90001": "Heart failure education", "90002": "Heart monitor"}
    table = [CodeConcept("LOCAL", code, title, "", code) for code, title in titles.items()]
    add_parts(None, [ReleasePart("ours.csv", "LOCAL", ReleaseFileKind.TABLE, None, table)])
    found = codes(search.find(Releases(None), "heart failure", with_procedures=False))
    assert found[0] == "I50.9" and found.index("90001") <= 5 and "90002" not in found[:6]
