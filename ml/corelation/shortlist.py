"""Not in the paper: a cheap guess at every code, so that exact attention runs on only the likeliest.

It learns beside the network, and sends it no gradient.
Shapes: B notes, D words, N codes, S synonyms, E the width of a trigger, W the model's width.
"""

import torch
from torch import Tensor, nn

from ml.corelation.codebook import PADDING, Codebook
from ml.corelation.matching import WordMatch

_TRIGGER_WIDTH, _MAX_CELLS = 64, 2**21


class Shortlist(nn.Module):
    """A code scores by its one most telling word, the share of a synonym that the note holds, and its frequency."""

    def __init__(self, width: int, codes: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, _TRIGGER_WIDTH)
        self.triggers_NE = nn.Parameter(torch.randn(codes, _TRIGGER_WIDTH) * 0.01)
        self.weights = nn.Parameter(torch.tensor([5.0, 0.8, -9.0]))

    @torch.no_grad()
    def coverage(self, tokens_BD: Tensor, book: Codebook, match: WordMatch) -> Tensor:
        """For each note and code, the largest share of one of its synonyms that stands anywhere in the note."""
        shares_SL, holds_VB = match.shares(book.tokens_SL), match.holds(tokens_BD).T.float().contiguous()
        held_SB = nn.functional.embedding_bag(book.tokens_SL, holds_VB, per_sample_weights=shares_SL, mode="sum")
        return held_SB[book.rows_NM].amax(1).T

    def forward(
        self, tokens_BD: Tensor, words_BDW: Tensor, coverage_BN: Tensor, book: Codebook, chosen_BN: Tensor | None = None
    ) -> Tensor:
        """The log-odds of every code, or of those chosen for each note."""
        words_BDE = self.project(words_BDW.detach()) * _TRIGGER_WIDTH**-0.5
        # Padding repeats the first word, which no maximum notices.
        words_BDE = words_BDE.where((tokens_BD != PADDING)[..., None], words_BDE[:, :1])
        triggers, encounters = self.triggers_NE[None], book.encounters_N
        if chosen_BN is not None:
            triggers, encounters = nn.functional.embedding(chosen_BN, self.triggers_NE), encounters[chosen_BN]
            coverage_BN = coverage_BN.gather(1, chosen_BN)
        size = max(1, _MAX_CELLS * (64 if tokens_BD.is_cuda else 1) // tokens_BD.numel())
        telling_BN = torch.cat([(part @ words_BDE.mT).amax(-1) for part in triggers.split(size, 1)], 1)
        return telling_BN + self.weights[0] * coverage_BN**2 + self.weights[1] * encounters.log1p() + self.weights[2]
