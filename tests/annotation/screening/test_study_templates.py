"""Each template makes a working study, with real codes, sensible proposals and right results."""

from itertools import product

import lxml.html
import pytest
from django.urls import reverse

from annotation.screening.definition_files.templates import TEMPLATE_TITLES, load_template
from annotation.screening.definition_files.whole import whole_definition_of
from annotation.screening.form.abstraction import AbstractionForm
from annotation.screening.form.extracts import Extractor
from annotation.screening.form.proposals import measurements_in, proposals_for
from annotation.screening.models import Field
from annotation.studies.models import Study
from ml.screening.conditions import HEART_FAILURE_CODES, HEART_FAILURE_CRITERIA, HEART_FAILURE_TERMS
from ml.terminology import icd10cm
from ml.terminology.codes import ICD10CM, Code
from ml.terminology.patterns import CodePatterns
from ml.text.phrases import PhraseMatcher
from ml.text.shared import SharedReading


@pytest.mark.parametrize("name", TEMPLATE_TITLES)
def test_a_lead_starts_from_a_template_and_changes_its_name(name, lead, project, browser_of):
    client = browser_of(lead)
    studies = lxml.html.fromstring(client.get(reverse("studies:list", args=[project.pk])).text)
    [address] = studies.xpath(f"//a[text()='Start from {TEMPLATE_TITLES[name]}']/@href")
    [form] = lxml.html.fromstring(client.get(address).text).xpath("//form[.//textarea]")
    assert not Study.objects.exists()
    client.post(address, {**dict(form.form_values()), "condition": "Ours", "save": ""})
    template = load_template(name)
    saved = whole_definition_of(Study.objects.get())
    assert saved == template._replace(condition="Ours", instructions=saved.instructions)
    assert 8 <= len(saved.fields) <= 20 and not any(spec.is_required for spec in saved.fields)
    assert saved.case_definition and saved.rejection_reasons and saved.criteria


def test_heart_failure_flags_as_the_command_line_does():
    template = load_template("heart-failure")
    assert (template.terms, template.codes) == (HEART_FAILURE_TERMS, HEART_FAILURE_CODES)
    assert template.criteria == HEART_FAILURE_CRITERIA


def test_the_icd_10_patterns_cover_real_codes_and_the_icd_9_ones_cover_none():
    codes = [Code(ICD10CM, concept.code) for concept in icd10cm.installed_concepts() if concept.category]
    for name in TEMPLATE_TITLES:
        for written in load_template(name).codes:
            pattern = CodePatterns([written])
            is_icd_9 = written[0] in "0123456789V"
            assert any(pattern.match(code) for code in codes if code.code[0] == written[0]) != is_icd_9, written


@pytest.mark.parametrize("name", TEMPLATE_TITLES)
def test_everyday_words_flag_and_propose_nothing(name):
    template = load_template(name)
    terms = [*template.terms, *(term for spec in template.fields for term in spec.proposed_from_terms)]
    assert PhraseMatcher(terms).find("Amy Doe does cry. The patient's 3 pads. No CVA tenderness. A flutter.") == []


PROPOSALS = [
    (
        "heart-failure",
        "Has orthopnea and bibasilar crackles. No JVD. LVEF 20-25%. NYHA class III. BNP 1,328.",
        {"pnd_orthopnea": "1", "rales": "1", "neck_veins": "0", "nyha_class": "3", "bnp": "1328"}
        | {"lowest_ef": "20 to 25", "latest_ef": "20 to 25"},
    ),
    ("atrial-fibrillation", "CHA2DS2-VASc score of 4, on Eliquis.", {"cha2ds2_vasc": "4", "anticoagulant": "1"}),
    ("copd", "FEV1 1.2 L (45% predicted), FEV1/FVC 0.58.", {"fev1_percent": "45", "fev1_fvc": "58"}),
    ("diabetes", "A1c 8.1%. No retinopathy. Mother has neuropathy.", {"hba1c": "8.1", "retinopathy": "0"}),
    ("chronic-kidney-disease", "eGFR 45 mL/min/1.73 m2. UACR 310 mg/g.", {"latest_egfr": "45", "latest_uacr": "310"}),
    ("chronic-kidney-disease", "The tumor has an EGFR exon 19 deletion.", {}),
    ("myocardial-infarction", "Troponin 0.04. Later hs-TnT 520 ng/L.", {"peak_troponin": "0.52"}),
]


@pytest.mark.parametrize(("name", "text", "expected"), PROPOSALS)
def test_what_a_form_proposes(name, text, expected):
    template = load_template(name)
    study = Study(own_values=[value.as_json() for value in template.values])
    extractor = Extractor(study, template.fields)
    extracts = [extractor.extract(1, None, SharedReading(text))]
    measurements = measurements_in(extracts, extractor.definitions)
    proposed = {
        spec.name: each.value for spec in template.fields for each in proposals_for(spec, extracts, measurements)
    }
    assert proposed == expected


def result_in_words(name, result, answers):
    """Return what a template's computed field shows, given other fields' answers by their names."""
    specs = load_template(name).fields
    fields = {spec.name: Field(pk=number, definition=spec.as_json()) for number, spec in enumerate(specs)}
    values, _ = AbstractionForm(list(fields.values())).work_out({fields[each].key: answers[each] for each in answers})
    return dict(fields[result].spec.choices).get(values.get(fields[result].key), "")


def test_the_framingham_verdict_for_every_count_of_answers():
    fields = load_template("heart-failure").fields
    major, minor = ([spec.name for spec in fields if kind in spec.section] for kind in ("major", "minor"))
    assert (len(major), len(minor)) == (9, 6)

    def is_enough(majors, minors):
        return majors >= 2 or (majors == 1 and minors >= 2)

    for turn, (major_yes, major_blank, minor_yes, minor_blank) in enumerate(product(range(4), repeat=4)):
        answers = {}
        for names, yes, blank in ((major, major_yes, major_blank), (minor, minor_yes, minor_blank)):
            given = ["1"] * yes + [""] * blank + ["0"] * (len(names) - yes - blank)
            # Each item takes its turn at each answer.
            answers |= {names[(place + turn) % len(names)]: answer for place, answer in enumerate(given)}
        could_be_met = is_enough(major_yes + major_blank, minor_yes + minor_blank)
        expected = "Met" if is_enough(major_yes, minor_yes) else "Not settled" if could_be_met else "Not met"
        assert result_in_words("heart-failure", "framingham", answers).startswith(expected), answers
    assert result_in_words("heart-failure", "framingham", {}) == ""
    assert result_in_words("heart-failure", "framingham", {"rales": "1", "s3_gallop": "1"}) == "Met"


@pytest.mark.parametrize(
    ("egfr", "category"),
    [("90", "G1"), ("60", "G2"), ("59", "G3a"), ("40 to 44", "G3b"), ("15", "G4"), ("14.9", "G5"), ("60 to 200", "")],
)
def test_the_gfr_category(egfr, category):
    assert result_in_words("chronic-kidney-disease", "gfr_category", {"latest_egfr": egfr}) == category


@pytest.mark.parametrize(
    ("ratio", "fev1", "grade"),
    [
        ("70", "45", "No obstruction"),
        ("69", "80", "1, mild"),
        ("60", "50", "2, moderate"),
        ("60", "30", "3, severe"),
        ("60", "29", "4, very severe"),
        ("", "45", ""),
        ("60", "", ""),
    ],
)
def test_the_gold_grade(ratio, fev1, grade):
    assert result_in_words("copd", "gold_grade", {"fev1_fvc": ratio, "fev1_percent": fev1}) == grade
