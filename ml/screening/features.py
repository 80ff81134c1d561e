"""What the classifiers see of a note: its words, the study's terms and the patient's demographics."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from ml.corpus.notes import NoteRecord
from ml.text.phrases import PhraseMatcher
from ml.text.tokens import stem, stems

ANY_TERM = "term:*"
_STOP_STEMS = frozenset(map(stem, ENGLISH_STOP_WORDS))


def extract(note: NoteRecord, matcher: PhraseMatcher) -> Counter[str]:
    """Each feature is named `type:value`."""
    features = Counter(f"word:{word}" for word in stems(note.text) if word not in _STOP_STEMS and not word.isdigit())
    for mention in matcher.find(note.text):
        features.update([ANY_TERM, f"term:{mention.term}"])
    demographics = {
        "age": None if note.age is None else min(note.age // 5 * 5, 70),
        "sex": note.sex or None,
        "service": note.service.lower() or None,
        "died": note.died,
    }
    features.update(f"demographic:{name}={value}" for name, value in demographics.items() if value is not None)
    return features


def build_vocabulary(notes: Iterable[Counter[str]]) -> list[str]:
    """Features seen fewer than two times are dropped, as in the paper."""
    totals: Counter[str] = Counter()
    for features in notes:
        totals.update(features)
    return sorted(feature for feature, count in totals.items() if count >= 2)


def vectorise(notes: Sequence[Counter[str]], vocabulary: Sequence[str]) -> sparse.csr_array:
    """Damped counts, scaled to unit length so that a long note does not score high for its length."""
    columns = {feature: column for column, feature in enumerate(vocabulary)}
    indices, counts, ends = [], [], [0]
    for features in notes:
        known = [feature for feature in features if feature in columns]
        indices += [columns[feature] for feature in known]
        counts += [features[feature] for feature in known]
        ends.append(len(indices))
    cells = (1 + np.log(counts), np.array(indices, dtype=np.int32), np.array(ends, dtype=np.int32))
    return normalize(sparse.csr_array(cells, shape=(len(notes), len(vocabulary))))
