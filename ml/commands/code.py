"""`code train` and `code predict`. torch is imported only when one of them runs."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ml.commands import console
from ml.corelation.settings import PRESETS
from ml.corpus.codes import read_codes
from ml.corpus.encounters import coded_encounters
from ml.corpus.notes import read_notes
from ml.corpus.tables import accepted
from ml.terminology.concepts import Terminology
from ml.terminology.icd10cm import installed_concepts


def register(commands: Any) -> None:
    steps = commands.add_parser("code", help="suggest codes").add_subparsers(required=True, metavar="STEP")

    parser = steps.add_parser("train", help="train CoRelation on coded notes")
    console.add_notes_file(parser)
    parser.add_argument("--codes", type=Path, required=True, help="a table of note_id or encounter_id, and code")
    parser.add_argument("--system", default="", help="the code set of rows that name none")
    parser.add_argument("--out", type=Path, required=True, help="the model folder to write")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--minutes", type=console.above_zero(float), help="a bound on the training time")
    parser.set_defaults(run=train)

    parser = steps.add_parser("predict", help="suggest codes for each note")
    console.add_notes_file(parser)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--corelation-only", action="store_true", help="use no other source of suggestions")
    parser.add_argument("--top", type=console.above_zero(int), default=100)
    parser.set_defaults(run=predict)


def train(options: argparse.Namespace) -> int:
    from ml.corelation import training

    notes = accepted(read_notes(options.file, options.date_order))
    examples = coded_encounters(notes, accepted(read_codes(options.codes, options.system)))
    # A folder that cannot be written should fail now, not after the training.
    options.out.mkdir(parents=True, exist_ok=True)
    terminology = Terminology(installed_concepts())
    model = training.train(examples, terminology, PRESETS[options.preset], options.minutes, console.progress_printer())
    model.save(options.out)
    console.print_figures({"threshold": model.threshold, **model.figures})
    return 0


def predict(options: argparse.Namespace) -> int:
    from ml.corelation.model import CodingModel
    from ml.corelation.prediction import Predictor

    predictor = Predictor(CodingModel.load(options.model))
    notes, status = console.readable_notes(options.file, options.date_order)
    for note in notes:
        suggestions = [
            {**asdict(suggestion), "evidence": [span._asdict() for span in suggestion.evidence]}
            for suggestion in predictor.suggest(note.text, options.top)
        ]
        console.print_lines([{"note_id": note.note_id, "suggestions": suggestions}])
    return status
