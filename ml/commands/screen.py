"""`screen train` and `screen predict`. scikit-learn is imported only when one of them runs."""

import argparse
from pathlib import Path
from typing import Any

from ml.commands import console
from ml.corpus.labels import read_labels, read_terms
from ml.corpus.notes import read_notes
from ml.corpus.tables import accepted
from ml.screening.conditions import HEART_FAILURE_TERMS
from ml.screening.settings import CLASSIFIER_TITLES, DEFAULT_CLASSIFIER, DEFAULT_RECALL


def register(commands: Any) -> None:
    steps = commands.add_parser("screen", help="find a condition").add_subparsers(required=True, metavar="STEP")

    parser = steps.add_parser("train", help="train a classifier on labelled notes")
    console.add_notes_file(parser)
    parser.add_argument("--labels", type=Path, required=True, help="a table of note_id and label (1 or 0)")
    parser.add_argument("--out", type=Path, required=True, help="the model folder to write")
    parser.add_argument("--terms", type=Path, help="one term on each line (default: heart failure)")
    parser.add_argument("--recall", type=console.above_zero(float, 1), default=DEFAULT_RECALL)
    parser.add_argument("--classifier", choices=CLASSIFIER_TITLES, default=DEFAULT_CLASSIFIER)
    parser.set_defaults(run=train)

    parser = steps.add_parser("predict", help="score and flag notes")
    console.add_notes_file(parser)
    parser.add_argument("--model", type=Path, required=True)
    parser.set_defaults(run=predict)


def train(options: argparse.Namespace) -> int:
    from ml.screening import training

    labels = read_labels(options.labels)
    terms = read_terms(options.terms) if options.terms else HEART_FAILURE_TERMS
    notes = dict.fromkeys(accepted(read_notes(options.file, options.date_order)))
    positives = [note for note in notes if labels.get(note.note_id) is True]
    negatives = [note for note in notes if labels.get(note.note_id) is False]
    data = training.TrainingSet(positives, training.draw_negatives(negatives, len(positives)), len(negatives))
    model = training.train(data, terms, options.recall, console.progress_printer())[options.classifier]
    model.save(options.out)
    console.print_figures({"classifier": model.classifier, "threshold": model.threshold, **model.figures})
    return 0


def predict(options: argparse.Namespace) -> int:
    from ml.screening.model import ScreeningModel

    model = ScreeningModel.load(options.model)
    notes, status = console.readable_notes(options.file, options.date_order)
    results = zip(notes, model.screen(notes), strict=True)
    console.print_lines({"note_id": note.note_id, **result._asdict()} for note, result in results)
    return status
