"""`code predict` and `evaluate`. torch is imported only when one of them runs."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml.commands import code_inputs, code_training, console
from ml.errors import InputError
from ml.evaluation import multilabel
from ml.suggestion.suggestions import Suggestion
from ml.terminology.codes import Code
from ml.terminology.releases import terminology_with


def register(commands: Any) -> None:
    steps = commands.add_parser("code", help="suggest codes").add_subparsers(required=True, metavar="STEP")
    code_training.register(steps)
    predicting = steps.add_parser("predict", help="suggest codes for each note")
    evaluating = steps.add_parser("evaluate", help="score the suggestions against known codes")
    for parser, run in [(predicting, predict), (evaluating, evaluate)]:
        code_inputs.add_notes(parser, with_codes=run is evaluate)
        parser.add_argument("--model", type=Path, help="with none, the terminology alone is used")
        parser.add_argument("--corelation-only", action="store_true", help="use no other source of suggestions")
        parser.add_argument("--top", type=console.above_zero(int), default=100)
        parser.set_defaults(run=run)


def predict(options: argparse.Namespace) -> int:
    suggest, _ = _suggesting(options)
    notes, status = console.readable_notes(options.file, options.date_order)
    for note in notes:
        suggestions = [suggestion.as_dict() for suggestion in suggest(note.text, options.top)]
        console.print_lines([{"note_id": note.note_id, "suggestions": suggestions}])
    return status


def evaluate(options: argparse.Namespace) -> int:
    examples = code_inputs.coded(options, options.file)
    suggest, threshold = _suggesting(options)
    scores = [{Code(s.system, s.code): s.probability for s in suggest(each.text, options.top)} for each in examples]
    figures = multilabel.all_figures(scores, [each.codes for each in examples], threshold)
    console.print_figures({"encounters": len(examples), "threshold": threshold, **figures})
    return 0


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
