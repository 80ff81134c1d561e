import argparse
from pathlib import Path
from typing import Any

from ml.commands import console
from ml.corpus.labels import read_rules, read_terms
from ml.screening.conditions import HEART_FAILURE_TERMS
from ml.screening.spotter import Spotter
from ml.text.rules import NAMES


def register(commands: Any) -> None:
    parser = commands.add_parser("spot", help="find a condition's terms, each with its context and section")
    console.add_notes_file(parser)
    add_spotter_options(parser)
    parser.set_defaults(run=run)


def add_spotter_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--terms", type=Path, help="one term on each line (default: heart failure)")
    parser.add_argument("--rules", type=Path, help="context cues and section headings to add to the built-in ones")


def terms_and_rules(options: argparse.Namespace) -> tuple[list[str], str]:
    terms = read_terms(options.terms) if options.terms else HEART_FAILURE_TERMS
    return terms, read_rules(options.rules) if options.rules else ""


def run(options: argparse.Namespace) -> int:
    spotter = Spotter(*terms_and_rules(options))
    notes, status = console.readable_notes(options.file, options.date_order)
    console.print_lines({"note_id": note.note_id, "mentions": _mentions(spotter, note.text)} for note in notes)
    return status


def _mentions(spotter: Spotter, text: str) -> list[dict[str, Any]]:
    return [
        {
            **span._asdict(),
            "text": text[span.start : span.end],
            "term": found.term,
            "section": found.section or None,
            **{name: name in found.contexts for name in NAMES},
        }
        for span, found in spotter.mentions(text)
    ]
