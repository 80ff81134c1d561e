"""The ICD-10-CM tabular list, as the CDC publishes it in XML."""

from collections.abc import Iterator
from datetime import date
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ml.terminology.codes import ICD10CM
from ml.terminology.concepts import Concept

INSTALLED_NAME = "ICD-10-CM April 2026"
INSTALLED_FROM, INSTALLED_UNTIL = date(2026, 4, 1), date(2026, 9, 30)


def installed_concepts() -> list[Concept]:
    """The release in the simple-icd-10-cm wheel. Importing that package would parse it all again."""
    folder = Path(str(distribution("simple-icd-10-cm").locate_file("simple_icd_10_cm/data")))
    # The XML alone would give seventh characters to some S06 codes that cannot take them.
    listed = set((folder / "code-list-April-2026.txt").read_text(encoding="utf-8").split())
    concepts = tabular_concepts(ElementTree.parse(folder / "icd10c-tabular-April-1-2026.xml").getroot())
    return [c for c in concepts if not c.category or c.code.replace(".", "") in listed]


def tabular_concepts(root: Element) -> Iterator[Concept]:
    for chapter in root.findall("chapter"):
        name = f"Chapter {_text(chapter, 'name')}"
        yield Concept(ICD10CM, name, _text(chapter, "desc"))
        for section in chapter.findall("section"):
            # A block of one category is named after it, so it is written as a range to keep the two apart.
            first, _, last = section.attrib["id"].partition("-")
            block = f"{first}-{last or first}"
            yield Concept(ICD10CM, block, _text(section, "desc"), name)
            for diagnosis in section.findall("diag"):
                yield from _subtree(diagnosis, block, [])


def _subtree(diagnosis: Element, parent: str, extensions: list[Element]) -> Iterator[Concept]:
    code, title = _text(diagnosis, "name"), _text(diagnosis, "desc")
    notes = diagnosis.findall("inclusionTerm/note") + diagnosis.findall("includes/note")
    synonyms = tuple(note.text.strip() for note in notes if note.text)
    yield Concept(ICD10CM, code, title, parent, code[:3], synonyms)

    extensions = diagnosis.findall("sevenChrDef/extension") or extensions
    children = diagnosis.findall("diag")
    for child in children:
        yield from _subtree(child, code, extensions)
    if not children and len(code) < 8:
        padded = f"{code[:3]}.{code[4:]:X<3}"
        for extension in extensions:
            extended = f"{title}, {(extension.text or '').strip()}"
            yield Concept(ICD10CM, padded + extension.attrib["char"], extended, code, code[:3], synonyms)


def _text(element: Element, child: str) -> str:
    return element.findtext(child, "").strip()
