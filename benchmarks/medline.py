"""The heart-failure classifiers on MEDLINE abstracts: trained on train, scored on dev."""

import argparse
import json
from pathlib import Path

import numpy as np

from ml.corpus.labels import read_labels
from ml.corpus.notes import read_notes
from ml.corpus.tables import accepted
from ml.evaluation import binary
from ml.screening.conditions import HEART_FAILURE_TERMS
from ml.screening.settings import DEFAULT_RECALL
from ml.screening.training import TrainingSet, draw_negatives, train
from ml.text.phrases import PhraseMatcher


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds medline/")
    folder = parser.parse_args().data / "medline"
    labels = read_labels(folder / "heart_failure.tsv")
    training, dev = (accepted(read_notes(folder / f"{name}.jsonl.gz")) for name in ("train", "dev"))
    cases, others = ([note for note in training if labels[note.note_id] is side] for side in (True, False))
    models = train(
        TrainingSet(cases, draw_negatives(others, len(cases)), len(others)), HEART_FAILURE_TERMS, DEFAULT_RECALL
    )

    flags = {name: [result.flagged for result in model.screen(dev)] for name, model in models.items()}
    spotter = PhraseMatcher(HEART_FAILURE_TERMS)
    flags["term_spotter"] = [bool(spotter.find(note.text)) for note in dev]
    truth = np.array([labels[note.note_id] for note in dev])
    figures = {name: binary.figures(np.array(flagged), truth) for name, flagged in flags.items()}
    print(json.dumps({"dev_abstracts": len(dev), "dev_cases": int(truth.sum()), **figures}, indent=2))


if __name__ == "__main__":
    main()
