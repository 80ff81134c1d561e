import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.screening.conditions import HEART_FAILURE_TERMS
from ml.text.phrases import PhraseMatcher
from ml.text.tokens import stems, word_spans, words

MATCHER = PhraseMatcher([*HEART_FAILURE_TERMS, "AIDS", "ALL", "type 2 diabetes"])


@pytest.mark.parametrize(
    "sentence",
    [
        "😀 [CHF]",
        "a\r\nb\r\n[CHF]",
        "Worsening [heart\nfailure] and [chf].",
        "[Pulmonary oedema] from [cardiomyopathies].",
        "Has [congestive heart failure], [fluid overloaded].",
        "[CHF] [CHF] [pulmonary œdema]",
        "Sweetheart failure; chfx.",
        "Uses a hearing aid. Has [AIDS].",
        "The hearing aids are all fine. Has [ALL].",
        "Type 1 diabetes, not [type 2 diabetes].",
    ],
)
def test_the_words_in_brackets_are_found(sentence):
    text = re.sub(r"[\[\]]", "", sentence)
    assert [text[m.start : m.end] for m in MATCHER.find(text)] == re.findall(r"\[(.*?)\]", sentence, re.DOTALL)


@given(st.text())
def test_offsets_hold_after_any_text(before):
    text = f"{before} . CHF"
    assert MATCHER.find(text)[-1] == (len(text) - 3, len(text), "CHF")


@given(st.text() | st.text(st.characters(max_codepoint=127)))
def test_the_words_and_their_offsets_agree(text):
    assert words(text) == [text[start:end] for start, end in word_spans(text)]


def test_stems_keep_digits():
    assert stems("type 1") != stems("type 2")
