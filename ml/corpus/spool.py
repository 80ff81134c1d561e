"""Coded encounters on disk, so that training holds only the ones that it is reading."""

import json
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from ml.corpus.encounters import CodedText
from ml.terminology.codes import Code


class Spool(Sequence[CodedText]):
    """A file with one encounter on each line."""

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        self._file, self._starts = file, array("q", accumulate(map(len, file), initial=0))[:-1]
        weakref.finalize(self, file.close)

    @classmethod
    def of(cls, encounters: Iterable[CodedText]) -> "Spool":
        """In a file that has no name, and so goes with the process."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        file.writelines(map(_line, encounters))
        return cls(file)

    @classmethod
    def kept(cls, path: Path, encounters: Iterable[CodedText]) -> "Spool":
        """Written only once, so work that starts again after a kill reads the same encounters."""
        if not path.exists():
            with path.with_suffix(".part").open("wb") as file:
                file.writelines(map(_line, encounters))
            path.with_suffix(".part").replace(path)
        return cls(path.open("rb"))

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        self._file.seek(self._starts[index])
        patient_id, text, codes, evidence = json.loads(self._file.readline())
        marked = frozenset((Code(*code), words) for code, words in evidence)
        return CodedText(patient_id, text, frozenset(Code(*code) for code in codes), marked)


def _line(each: CodedText) -> bytes:
    return json.dumps([each.patient_id, each.text, sorted(each.codes), sorted(each.evidence)]).encode() + b"\n"
