import random

from hypothesis import given
from hypothesis import strategies as st

from ml.corpus.encounters import CodedText
from ml.corpus.splits import split_by_patient
from ml.corpus.spool import Spool
from ml.terminology.codes import Code

codes = st.builds(Code, st.text(), st.text())
encounters = st.builds(
    CodedText, st.text(), st.text(), st.frozensets(codes), st.frozensets(st.tuples(codes, st.text()))
)


@given(st.lists(encounters, max_size=4))
def test_a_spool_gives_back_what_it_was_given(items):
    spool = Spool.of(items)
    assert list(spool) == items and list(reversed(spool)) == items[::-1]


def test_a_split_keeps_each_patient_on_one_side_whatever_the_order():
    items = [CodedText(f"p{number % 30}", f"Visit {number}", frozenset()) for number in range(90)]
    training, validation = map(list, split_by_patient(Spool.of(items)))
    assert (len(training), len(validation)) == (81, 9)
    assert {each.patient_id for each in training}.isdisjoint(each.patient_id for each in validation)
    assert list(split_by_patient(random.Random(0).sample(items, 90)).training) == training
