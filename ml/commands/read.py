import argparse
from pathlib import Path
from typing import Any

from ml.commands import console


def register(commands: Any) -> None:
    parser = commands.add_parser("read", help="print notes as they would be imported")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    console.add_date_order(parser)
    parser.set_defaults(run=read)


def read(options: argparse.Namespace) -> int:
    files = [console.readable_notes(path, options.date_order) for path in options.files]
    console.print_lines(note.as_dict() for notes, _ in files for note in notes)
    return max(status for _, status in files)
