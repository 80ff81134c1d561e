"""Starting vectors for words, from the company that they keep in the site's notes and from their spelling."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ml.corelation.codebook import PADDING, UNKNOWN, Tokens

MOST_WORDS_READ = 20_000_000
_WINDOW, _PIECES = 5, 2**15


def word_vectors(words: Sequence[str], texts: Iterable[Tokens], width: int, site_share: float, seed: int) -> np.ndarray:
    """One of length 1 for each id. `words` has a word, or an empty place, for each."""
    rng = np.random.default_rng(seed)
    pieces = HashingVectorizer(analyzer="char_wb", ngram_range=(4, 4), n_features=_PIECES, dtype=np.float32)
    spelled = pieces.transform(words) @ rng.standard_normal((_PIECES, width), np.float32)
    own = normalize(spelled + rng.standard_normal((len(words), width), np.float32))
    site = _by_company(_counts(texts, len(words)), width, seed) @ np.linalg.qr(rng.standard_normal((width, width)))[0]
    # A word that no note uses has only its spelling.
    share = site_share * site.any(axis=1, keepdims=True)
    return normalize(share**0.5 * site + (1 - share) ** 0.5 * own).astype(np.float32)


def _counts(texts: Iterable[Tokens], size: int) -> sparse.coo_array:
    """How often two words stand near each other. The nearer count for more."""
    parts, read, gap = [], 0, np.full(_WINDOW, PADDING, np.int32)
    for text in texts:
        parts += [np.asarray(text, np.int32), gap]
        if (read := read + len(text)) >= MOST_WORDS_READ:
            break
    tokens, counts = np.concatenate(parts), sparse.csr_array((size, size), dtype=np.float32)
    for apart in range(1, _WINDOW + 1):
        both = np.minimum(tokens[apart:], tokens[:-apart]) > UNKNOWN
        weights = np.full(both.sum(), 1 - (apart - 1) / _WINDOW, np.float32)
        counts += sparse.csr_array((weights, (tokens[apart:][both], tokens[:-apart][both])), shape=counts.shape)
    return (counts + counts.T).tocoo()


def _by_company(counts: sparse.coo_array, width: int, seed: int) -> np.ndarray:
    """The SVD of positive pointwise mutual information, which is the matrix that word2vec factorises in effect."""
    totals = counts.sum(axis=1)
    smoothed = totals**0.75
    counts.data = np.log(counts.data * smoothed.sum() / totals[counts.row] / smoothed[counts.col]).clip(min=0)
    vectors, used = np.zeros((len(totals), width), np.float32), np.flatnonzero(totals)
    if len(used) > 1:
        left, values, _ = randomized_svd(counts.tocsr()[used][:, used], width, n_iter=3, random_state=seed)
        found = normalize(left * values**0.5)
        vectors[used, : len(values)] = normalize(found - found.mean(0))
    return vectors
