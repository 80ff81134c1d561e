"""Apart from `tokens`, so that reading words does not load scikit-learn."""

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ml.text.tokens import stem

STOP_STEMS = frozenset(map(stem, ENGLISH_STOP_WORDS))
