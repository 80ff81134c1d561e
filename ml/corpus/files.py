"""A file as text."""

import gzip
import io
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from ml.errors import InputError

MAX_FILE_BYTES = 500_000_000
_CHUNK = 2**24
# In order of trust: bytes that are valid UTF-8 are UTF-8, however odd its symbols look.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip",
    b"%PDF": "a PDF",
    b"\xd0\xcf\x11\xe0": "an Office file",
}


class Lines:
    """A file's lines, with their endings. They can be read again and again, and a large file is not held in memory."""

    def __init__(self, path: Path, limit: int | None = None) -> None:
        # A copy, since the path may be a pipe.
        copy, sample = tempfile.SpooledTemporaryFile(_CHUNK), b""  # noqa: SIM115
        weakref.finalize(self, copy.close)
        for chunk in _chunks(path, limit or MAX_FILE_BYTES):
            if not sample:
                _refuse_other_formats(path.name, chunk)
            copy.write(chunk)
            # Plain ASCII says nothing of the encoding.
            sample = chunk if sample.isascii() else sample
        # A full chunk may end within a character.
        encoding = _encoding(path.name, sample.rstrip(bytes(range(128, 256))) if len(sample) == _CHUNK else sample)
        self._name, self._text = path.name, io.TextIOWrapper(copy, encoding, newline="")

    def __iter__(self) -> Iterator[str]:
        self._text.seek(0)
        try:
            yield from iter(partial(self._text.readline, MAX_FILE_BYTES), "")
        except UnicodeError:
            raise InputError(f"{self._name}: its parts are in different encodings. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    return decode(path.name, read_bytes(path))


def decode(name: str, data: bytes) -> str:
    _refuse_other_formats(name, data)
    return data.decode(_encoding(name, data))


def read_bytes(path: Path) -> bytes:
    return b"".join(_chunks(path, MAX_FILE_BYTES))


def _refuse_other_formats(name: str, start: bytes) -> None:
    if kind := _OTHER_FORMATS.get(start[:4]):
        raise InputError(f"{name}: this is {kind}. Save it as CSV, TSV or JSON Lines.")


def _encoding(name: str, data: bytes) -> str:
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not readings:
        raise InputError(f"{name}: this is not text in UTF-8, UTF-16 or Windows-1252.")
    return min((reading.encoding for reading in readings), key=_ENCODINGS.index).replace("utf_8", "utf_8_sig")


def _chunks(path: Path, limit: int) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            stream, size = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file, 0
            while chunk := stream.read(_CHUNK):
                if (size := size + len(chunk)) > limit:
                    raise InputError(f"{path.name}: the limit is {limit // 10**6:,} MB unpacked. Split the file.")
                yield chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name}: the gzip file is damaged or cut short.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
