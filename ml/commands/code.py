"""`code train`, `predict` and `evaluate`. torch is imported only when one of them runs."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml.commands import console
from ml.corelation.settings import PRESETS
from ml.corpus.codes import read_codes
from ml.corpus.encounters import CodedText, coded_encounters
from ml.corpus.notes import read_notes
from ml.corpus.tables import accepted
from ml.errors import InputError
from ml.evaluation import multilabel
from ml.suggestion.suggestions import Suggestion
from ml.terminology.codes import Code
from ml.terminology.releases import terminology_with


def register(commands: Any) -> None:
    steps = commands.add_parser("code", help="suggest codes").add_subparsers(required=True, metavar="STEP")
    training = steps.add_parser("train", help="train on coded notes")
    predicting = steps.add_parser("predict", help="suggest codes for each note")
    evaluating = steps.add_parser("evaluate", help="score the suggestions against known codes")
    for parser, run in [(training, train), (predicting, predict), (evaluating, evaluate)]:
        console.add_notes_file(parser)
        parser.add_argument("--release", type=Path, action="append", default=[], help="a release file or a table")
        parser.add_argument("--system", default="", help="the code set of rows that name none")
        parser.set_defaults(run=run)
    for parser in (training, evaluating):
        parser.add_argument("--codes", type=Path, required=True, help="a table of note_id or encounter_id, and code")
    for parser in (predicting, evaluating):
        parser.add_argument("--model", type=Path, help="with none, the terminology alone is used")
        parser.add_argument("--corelation-only", action="store_true", help="use no other source of suggestions")
        parser.add_argument("--top", type=console.above_zero(int), default=100)
    training.add_argument("--out", type=Path, required=True, help="the model folder to write")
    training.add_argument("--evidence", type=Path, help="a table of note_id, code and spans")
    training.add_argument("--preset", choices=PRESETS, default="small")
    training.add_argument("--minutes", type=console.above_zero(float), help="a bound on CoRelation's training time")


def train(options: argparse.Namespace) -> int:
    from ml.suggestion import storage, training

    examples, terminology = _coded(options, options.evidence), terminology_with(options.release, options.system)
    # A folder that cannot be written should fail now, not after the training.
    options.out.mkdir(parents=True, exist_ok=True)
    model = training.train(examples, terminology, PRESETS[options.preset], options.minutes, console.progress_printer())
    storage.save(model, options.out)
    unknown = sorted({code.code for example in examples for code in example.codes if code not in terminology})
    console.print_figures({"threshold": model.threshold, **model.figures, "codes_in_no_release": unknown})
    return 0


def predict(options: argparse.Namespace) -> int:
    suggest, _ = _suggesting(options)
    notes, status = console.readable_notes(options.file, options.date_order)
    for note in notes:
        suggestions = [suggestion.as_dict() for suggestion in suggest(note.text, options.top)]
        console.print_lines([{"note_id": note.note_id, "suggestions": suggestions}])
    return status


def evaluate(options: argparse.Namespace) -> int:
    examples = _coded(options)
    suggest, threshold = _suggesting(options)
    scores = [{Code(s.system, s.code): s.probability for s in suggest(each.text, options.top)} for each in examples]
    figures = multilabel.all_figures(scores, [each.codes for each in examples], threshold)
    console.print_figures({"encounters": len(examples), "threshold": threshold, **figures})
    return 0


def _coded(options: argparse.Namespace, evidence: Path | None = None) -> list[CodedText]:
    notes = accepted(read_notes(options.file, options.date_order))
    marked = accepted(read_codes(evidence, options.system)) if evidence else []
    if evidence and not any(record.spans for record in marked):
        raise InputError(f"{evidence.name}: no row has spans.")
    if examples := coded_encounters(notes, accepted(read_codes(options.codes, options.system)), marked):
        return examples
    raise InputError(f"{options.codes.name}: no row is for a note or encounter in {options.file.name}.")


def _suggesting(options: argparse.Namespace) -> tuple[Callable[[str, int], list[Suggestion]], float]:
    """The function that suggests, and its threshold."""
    from ml.suggestion import storage
    from ml.suggestion.suggester import Suggester

    if options.model and options.release:
        raise InputError("A model carries its own terminology. Give --release when you train it.")
    model = storage.load(options.model) if options.model else None
    if not options.corelation_only:
        model = model or Suggester.untrained(terminology_with(options.release, options.system))
        return model.suggest, model.threshold
    if model is None or model.corelation is None:
        raise InputError("--corelation-only needs a trained --model.")
    return model.suggest_by_corelation, model.corelation.threshold
