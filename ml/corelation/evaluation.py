"""CoRelation's figures as its paper takes them: from an exact score for every code."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from ml.corelation.model import CodingModel
from ml.corelation.scoring import Scorer
from ml.corpus.encounters import CodedText
from ml.evaluation import multilabel
from ml.progress import Progress, silent
from ml.text.tokens import stems

_RANKED = 100


def exact_figures(
    model: CodingModel, encounters: Sequence[CodedText], progress: Progress = silent
) -> dict[str, float | None]:
    """A true code that training never met scores 0. `shortlist_keeps` is the share of suggestions that are served."""
    truths = [each.codes for each in encounters]
    codes = list(dict.fromkeys(chain((label.key for label in model.labels), *map(sorted, truths))))
    columns = {code: column for column, code in enumerate(codes)}
    score, truth = np.zeros((len(truths), len(codes)), np.float32), np.zeros((len(truths), len(codes)), bool)
    scorer, known, ranked, kept = Scorer(model.network, model.label_book, model.major_book), len(model.labels), [], 0
    for row, each in enumerate(encounters):
        progress(row / len(encounters), "Scoring every code")
        note = scorer.read(model.vocabulary.encode(stems(each.text)))
        score[row, :known] = scorer.score(note, exact=True)[1].final_BN[0].sigmoid().cpu().numpy()
        truth[row, [columns[code] for code in each.codes]] = True
        ranked.append({codes[c]: float(score[row, c]) for c in np.argsort(-score[row, :known])[:_RANKED]})
        chosen_1N, served = scorer.score(note)
        suggested = chosen_1N[served.final_BN.sigmoid() >= model.threshold].tolist()
        kept += int((score[row, suggested] >= model.threshold).sum())
    made = int((score >= model.threshold).sum())
    figures = multilabel.all_figures(ranked, truths, model.threshold) | multilabel.by_code(
        score, truth, model.threshold
    )
    return figures | {"shortlist_keeps": kept / made if made else None}
