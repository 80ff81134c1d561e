"""The paper's ablations and its sweep of K: the same encounters and seed, and one setting changed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from ml.corelation.evaluation import exact_figures
from ml.corelation.fitting import Control
from ml.corelation.settings import Settings
from ml.corelation.training import train
from ml.corpus.encounters import CodedText
from ml.corpus.splits import Split
from ml.terminology.codes import Code
from ml.terminology.concepts import Terminology


def ablate(
    rows: Mapping[str, Settings],
    split: Split,
    test: Sequence[CodedText],
    terminology: Terminology,
    wordings: Mapping[Code, Sequence[str]],
    control: Control,
) -> Iterator[tuple[str, dict[str, Any]]]:
    @cache
    def measure(settings: Settings) -> dict[str, Any]:
        began = time.monotonic()
        model = train(split, terminology, settings, control, wordings)
        cost = {"passes": model.figures["curve"][-1]["passes"], "minutes": (time.monotonic() - began) / 60}
        return exact_figures(model, test, control.progress) | cost

    return ((name, measure(settings)) for name, settings in rows.items())
