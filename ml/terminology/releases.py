"""Release files as they are published. Their names change each year, so each is known by its content."""

import io
import lzma
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ml.corpus.files import MAX_FILE_BYTES, decode, read_bytes
from ml.errors import InputError
from ml.terminology import icd9cm, icd10cm, order_files
from ml.terminology.codes import ICD9CM, ICD9PROC, ICD10CM, ICD10PCS
from ml.terminology.concepts import Concept, Terminology
from ml.terminology.index import index_concepts
from ml.terminology.tables import table_concepts

_LAST_YEAR_OF_ICD9 = 2015


class Release(NamedTuple):
    """One file's concepts in one code set. `year` is the fiscal year, or 0 where the file does not say."""

    name: str
    system: str
    year: int
    concepts: list[Concept]


def terminology_with(paths: Iterable[Path], system: str = "") -> Terminology:
    """The installed release and these. Where they differ, the newest has the last word."""
    installed = Release("", ICD10CM, icd10cm.INSTALLED_UNTIL.year, icd10cm.installed_concepts())
    releases = [*(release for path in paths for release in read_release(path, system)), installed]
    return Terminology(concept for each in sorted(releases, key=lambda r: r.year) for concept in each.concepts)


def read_release(path: Path, system: str = "") -> list[Release]:
    """`system` names the code set of a table that does not show its own."""
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        if releases := [release for member in _members(path.name, data) for release in _official(*member)]:
            return releases
        raise InputError(f"{path.name}: this holds no official release file. Give a table by itself, as CSV.")
    if releases := list(_official(path.name, data)):
        return releases
    by_system = defaultdict(list)
    for concept in table_concepts(path, system):
        by_system[concept.system].append(concept)
    return [Release(path.name, name, 0, concepts) for name, concepts in by_system.items()]


def _members(name: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            wanted = [m for m in archive.infolist() if m.filename.lower().endswith((".xml", ".txt"))]
            if sum(member.file_size for member in wanted) > MAX_FILE_BYTES:
                raise InputError(f"{name}: the limit is {MAX_FILE_BYTES // 10**6} MB unpacked.")
            for member in wanted:
                yield Path(member.filename).name, archive.read(member)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{name}: the zip is damaged, or has a password.") from error


def _official(name: str, data: bytes) -> Iterator[Release]:
    head = data[:2000].decode("ascii", "ignore")
    start = head.lstrip()
    year, concepts = 0, list[Concept]()
    if re.search(r"<ICD10(CM|PCS)\.(tabular|index)\b", start):
        year, concepts = _from_xml(name, data)
    elif order_files.ROW.search(head):
        year = _year_in(name)
        concepts = order_files.order_concepts(decode(name, data))
    elif start.startswith(("CLASSIFICATION OF DISEASES", "CLASSIFICATION OF PROCEDURES")):
        concepts = list(icd9cm.tabular_concepts(decode(name, data), ICD9CM if "DISEASES" in start[:30] else ICD9PROC))
    elif re.match(r"0010 +Cholera due to|0001 +Therapeutic ultrasound of", start):
        year = _LAST_YEAR_OF_ICD9
        concepts = icd9cm.titled_concepts(decode(name, data), ICD9CM if start.startswith("0010") else ICD9PROC)
    if concepts:
        yield Release(name, concepts[0].system, year, concepts)


def _year_in(text: str) -> int:
    return int(found[0]) if (found := re.search(r"20\d\d", text)) else 0


def _from_xml(name: str, data: bytes) -> tuple[int, list[Concept]]:
    try:
        root = ElementTree.fromstring(data)
        year = _year_in(root.findtext("version", ""))
        if root.tag.endswith(".index"):
            return year, index_concepts(root, ICD10PCS if "PCS" in root.tag else ICD10CM)
        return year, list(icd10cm.tabular_concepts(root)) if root.tag == "ICD10CM.tabular" else []
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError):
        raise InputError(f"{name}: the XML is damaged or cut short.") from None
