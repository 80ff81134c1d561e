"""A code set as a table, or a site's own synonyms for codes."""

from collections import Counter, defaultdict
from pathlib import Path

from ml.corpus.codes import MAX_CODE_LENGTH
from ml.corpus.tables import Columns, Row, accepted, read_table
from ml.errors import InputError
from ml.terminology.codes import ICD9CM, ICD10CM, OTHER, Code, normalise, possible_systems, system_name
from ml.terminology.concepts import Concept

# One code of an ontology can gather hundreds of names.
MOST_SYNONYMS = 40
COLUMNS: Columns = {
    "code": [ICD10CM, ICD9CM, "icd_code", "icd10", "icd9"],
    "system": ["code_system", "code_set"],
    "title": ["description"],
    "parent": [],
    "category": [],
    "name": ["term", "phrase"],
    "synonyms": ["synonym"],
}


def table_concepts(path: Path, system: str = "") -> list[Concept]:
    """A row with no title only adds terms to its code. A cell may hold several codes or terms, with | between."""
    rows = [row for row in accepted(read_table(path, COLUMNS, required="code")) if row.get("code")]
    if not any(row.get(column) for row in rows for column in ("title", "name", "synonyms")):
        raise InputError(f"{path.name}: no row has a code with a title or synonyms.")
    # One code set for the file, so that a code which could be in two goes with the rest.
    spelled = Counter(name for row in rows for name in possible_systems(_items(row, "code")[0]) or [OTHER])
    default = system_name(system) or spelled.most_common(1)[0][0]
    concepts: list[Concept] = []
    terms: dict[Code, list[str]] = defaultdict(list)
    for row in rows:
        own, names = system_name(row.get("system")) or default, _items(row, "name") + _items(row, "synonyms")
        codes = [normalise(own, code) for code in _items(row, "code")]
        parent, category = (normalise(own, row.get(column)).code for column in ("parent", "category"))
        if max(map(len, [own, parent, category, *(code.code for code in codes)])) > MAX_CODE_LENGTH:
            raise InputError(str(row.rejected(f"a code or its set is longer than {MAX_CODE_LENGTH} characters.")))
        for code in codes:
            if title := " ".join(row.get("title").split()):
                concepts.append(Concept(*code, title, parent, category or code.code, tuple(names)))
            else:
                terms[code] += names
    return concepts + [_terms_only(code, names) for code, names in terms.items() if names]


def _items(row: Row, column: str) -> list[str]:
    return [" ".join(item.split()) for item in row.get(column).split("|") if item.strip()] or [""] * (column == "code")


def _terms_only(code: Code, names: list[str]) -> Concept:
    return Concept(*code, "", synonyms=tuple(dict.fromkeys(names))[:MOST_SYNONYMS])
