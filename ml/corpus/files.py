"""A file as text."""

import gzip
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from ml.errors import InputError

MAX_FILE_BYTES = 500_000_000
# In order of trust: bytes that are valid UTF-8 are UTF-8, however odd its symbols look.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip",
    b"%PDF": "a PDF",
    b"\xd0\xcf\x11\xe0": "an Office file",
}


def read_text(path: Path) -> str:
    return decode(path.name, read_bytes(path))


def decode(name: str, data: bytes) -> str:
    if kind := _OTHER_FORMATS.get(data[:4]):
        raise InputError(f"{name}: this is {kind}. Save it as CSV, TSV or JSON Lines.")
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not readings:
        raise InputError(f"{name}: this is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = stream.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name}: the gzip file is damaged or cut short.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path.name}: the limit is {MAX_FILE_BYTES // 10**6} MB unpacked. Split the file.")
    return data
