"""The words of a note that raised a code's probability."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from ml.corelation.network import Codes, CoRelation, Note
from ml.text.tokens import Span

MAX_SPANS = 3
_MAX_WORDS = 12
_SHARE_OF_STRONGEST = 0.2
_MAX_WORDS_BETWEEN = 2
_PHRASE_BREAK = re.compile(r"[.;:,](\s|$)|\n\s*\n")


def contributions(network: CoRelation, note: Note, code: Codes) -> Tensor:
    """Each word's part of one code's direct score: its attention times what its value adds to α · c.

    The parts sum to α · c exactly, because each dimension of c comes from one synonym's attention.
    """
    attention_SD = network.attention(note, code.synonyms_SW)
    winners_W = (attention_SD @ note.values_DW).argmax(0)
    alpha_W = network.alpha(code.pool(code.synonyms_SW))[0]
    alpha_SW = alpha_W * (winners_W == torch.arange(len(attention_SD), device=winners_W.device)[:, None])
    return (attention_SD * (alpha_SW @ note.values_DW.T)).sum(0)


def evidence(contributions_D: Tensor, words: Sequence[Span], text: str) -> list[Span]:
    """The strongest words, joined into phrases where they stand close together. The strongest comes first."""
    if not words:
        return []
    top = contributions_D.topk(min(_MAX_WORDS, len(words)))
    weights = dict(zip(top.indices.tolist(), top.values.tolist(), strict=True))
    strongest = max(weights.values())
    phrases: list[list[int]] = []
    for index in sorted(i for i, w in weights.items() if w >= min(strongest, strongest * _SHARE_OF_STRONGEST)):
        if phrases and _continues(phrases[-1][-1], index, words, text):
            phrases[-1].append(index)
        else:
            phrases.append([index])
    phrases.sort(key=lambda phrase: -sum(weights[index] for index in phrase))
    return [Span(words[phrase[0]].start, words[phrase[-1]].end) for phrase in phrases[:MAX_SPANS]]


def _continues(last: int, index: int, words: Sequence[Span], text: str) -> bool:
    near = index - last - 1 <= _MAX_WORDS_BETWEEN
    return near and not _PHRASE_BREAK.search(text[words[last].end : words[index].start + 1])
