import argparse
import sys
from pathlib import Path
from typing import Any

from ml.commands import console
from ml.corpus.ratings import by_note, read_ratings
from ml.evaluation.agreement import doubt_about, infer_raters_per_note, report


def register(commands: Any) -> None:
    parser = commands.add_parser("agreement", help="measure how well raters agree")
    parser.add_argument("file", type=Path, help="a table of note_id, rater and rating")
    parser.add_argument("--raters-per-note", type=console.above_zero(int), help="default: the most that a note has")
    parser.set_defaults(run=agreement)


def agreement(options: argparse.Namespace) -> int:
    notes = by_note(read_ratings(options.file))
    needed = options.raters_per_note or infer_raters_per_note(notes)
    if not options.raters_per_note and (doubt := doubt_about(notes, needed)):
        print(f"{doubt} If a note needs fewer, give --raters-per-note.", file=sys.stderr)
    figures = report(notes, needed)
    console.print_figures({name: figure["value"] for name, figure in figures["five_point"].items()} | figures)
    return 0
