import pytest

from ml.evaluation.scale import complete_label, partial_label


@pytest.mark.parametrize(
    ("ratings", "complete", "partial"),
    [
        ([1, 2, 2], "positive", "positive"),
        ([4, 5, 5], "negative", "negative"),
        ([1, 3, 3], None, "positive"),
        ([3, 4, 5], None, "negative"),
        ([3, 3, 3], None, None),
        ([1, 1, 4], None, None),
    ],
)
def test_agreement_sets(ratings, complete, partial):
    assert (complete_label(ratings), partial_label(ratings)) == (complete, partial)
