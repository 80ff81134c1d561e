"""The search for codes at the coders' desk.

A query may be a code or its start, or words. The site's automatic coder finds the ICD-10-CM codes for words, from the
code book in memory. Procedures have a search of their own. Other code sets are searched by their titles and index terms
in the database, and so is ICD-10-CM while that book is still being opened.

The code book is ICD-10-CM's index and tabular list. A release is one code set as it stood on the encounter's date, and
an entry is one of its codes. A category is the start that related codes share, such as the I50 of I50.22. Blocks and
chapters stand above the categories, and have none.
"""

import re
from collections.abc import Sequence
from datetime import date

from ml.terminology import lookup
from ml.terminology.codes import ICD10CM, ICD10PCS, PROCEDURES, Code, normalise, possible_systems
from ml.text.abbreviations import spelled_out
from webapp.catalogue.code_set import CodeEntry, Release
from webapp.catalogue.coder import site_coder_unless_busy
from webapp.catalogue.procedure_search import find_procedures, is_a_procedure_name
from webapp.catalogue.releases import Releases
from webapp.catalogue.word_search import FoundCode, find_by_words

_MOST_BY_WORDS = 20
_MOST_BY_CODE = 40
_FEWEST_PROCEDURES = 3  # There is always room for this many.
_MOST_FROM_OTHER_SETS = 10
# At most this many diagnoses, each with at least this chance of being wanted, stand before another set's codes.
_MOST_LIKELY = 5
_LEAST_LIKELY_CHANCE = 0.05
_CATEGORY_LENGTH = 3
# An ICD-10-PCS code's first four characters give the operation and the body part.
_OPERATION_AND_PART = 4
# Two or more capitals, digits and dots, with a digit among them and no dot first.
_SPELLED_AS_A_CODE = re.compile(r"(?=.*\d)[0-9A-Z][0-9A-Z.]+")


def find(releases: Releases, query: str, with_procedures: bool = True) -> list[FoundCode]:
    """Return the codes for a query, the best first, from the day's diagnoses, procedures and other code sets.

    Without `with_procedures`, words find no procedure, though its code still does.
    """
    all_releases = [releases.diagnoses, releases.procedures, *releases.others]
    loaded_releases = [release for release in all_releases if release.is_loaded]
    # A known abbreviation is searched as words even if it starts some codes, as DM2 does in ICD-10-PCS.
    if not lookup.is_abbreviation(query):
        by_code = [entry for release in loaded_releases for entry in _codes_starting_with(release, query)]
        if by_code:
            return [FoundCode(entry) for entry in by_code]
    if is_a_code(query):
        # No release has this code, so the nearest are offered.
        code = releases.code_for(query)
        return neighbours(releases[code.system], code)
    to_search = [release for release in loaded_releases if release.system not in PROCEDURES]
    found = _find_words(to_search, query)
    return _with_procedures(releases.procedures, query, found) if with_procedures else found


def _with_procedures(release: Release, query: str, others: Sequence[FoundCode]) -> list[FoundCode]:
    """Add the procedures for a query to its other results: first if it plainly names one, and otherwise last."""
    if not release.is_loaded:
        return list(others)
    if is_a_procedure_name(query):
        return [*find_procedures(release, query, _MOST_BY_WORDS // 2), *others][:_MOST_BY_WORDS]
    most = max(_MOST_BY_WORDS - len(others), _FEWEST_PROCEDURES)
    procedures = find_procedures(release, query, most)
    return [*others[: _MOST_BY_WORDS - len(procedures)], *procedures]


def is_a_code(query: str) -> bool:
    """Say whether the query is surely meant as a code. B12 and T2DM are spelled as codes, but may not be meant so."""
    is_longer_than_a_category = len(query.strip()) > _CATEGORY_LENGTH
    is_spelled_as_a_code = bool(possible_systems(query))
    return is_spelled_as_a_code and is_longer_than_a_category and not lookup.is_abbreviation(query)


def unknown_abbreviations(query: str, results: Sequence[FoundCode]) -> list[str]:
    """Return the short words of the query that no result holds, and that are not known as abbreviations."""
    short_words = lookup.unknown_short_words(query, [result.wording for result in results])
    # `spelled_out` knows the abbreviations of clinical notes, and returns nothing for any other word.
    return [word for word in short_words if not spelled_out(word)]


def neighbours(release: Release, code: Code) -> list[FoundCode]:
    """Return what a code might be swapped for: the codes below it, then those beside it, then one further up."""
    # The lineage runs from the code up to its chapter, so the parent is the first ancestor.
    ancestors = [entry for entry in release.lineage(code.code) if entry.code != code.code]
    # A code that is shorter than a category has no codes of its own below it.
    below = release.starting_with(code.code, _MOST_BY_CODE) if len(code.code) >= _CATEGORY_LENGTH else []
    beside = _codes_beside(release, code, parent=ancestors[0] if ancestors else None)
    # Choosing the grandparent opens onto the code's cousins. A block or chapter cannot be chosen.
    grandparent = [entry for entry in ancestors[1:2] if entry.category]
    distinct = {entry.code: entry for entry in [*below, *beside, *grandparent] if entry.code != code.code}
    return [FoundCode(entry) for entry in distinct.values()]


def _codes_beside(release: Release, code: Code, parent: CodeEntry | None) -> list[CodeEntry]:
    """Return the codes under a code's parent, or for a procedure, those for the same operation on the same part."""
    if code.system == ICD10PCS:
        entries = release.starting_with(code.code[:_OPERATION_AND_PART], _MOST_BY_CODE)
    elif not parent:
        return []
    elif parent.category:
        entries = release.starting_with(parent.code, _MOST_BY_CODE)
    else:
        # The parent is a block, whose name is a range such as I30-I5A, and not the start of its codes.
        entries = release.children(parent.code)
    if not parent:
        return entries
    # The parent itself is left out unless it is billable, since choosing it would only open this list again.
    return [entry for entry in entries if entry.code != parent.code or entry.is_billable]


def _codes_starting_with(release: Release, query: str) -> list[CodeEntry]:
    """Return the codes that start with the query, if it is spelled as one. The index writes such a start as "I50.-"."""
    written = "".join(query.split()).upper().rstrip("-")
    if not _SPELLED_AS_A_CODE.fullmatch(written):
        return []
    return release.starting_with(normalise(release.system, written).code, _MOST_BY_CODE)


def _find_words(to_search: Sequence[Release], query: str) -> list[FoundCode]:
    """Return what the code book finds for some words, together with what the other code sets' own words do.

    The diagnoses that are likely to be wanted come first, and then any other set's codes that hold the whole query.
    """
    from_code_book = [found for release in to_search for found in _look_up_in_code_book(release, query)]
    if not from_code_book:
        return find_by_words(to_search, query, _MOST_BY_WORDS)
    other_sets = [release for release in to_search if release.system != ICD10CM]
    by_words = find_by_words(other_sets, query, _MOST_FROM_OTHER_SETS)
    whole_matches = [result for result in by_words if lookup.holds_whole_query(result.wording, query)]
    partial_matches = [result for result in by_words if result not in whole_matches]
    likely = [result for result, chance in from_code_book[:_MOST_LIKELY] if chance >= _LEAST_LIKELY_CHANCE]
    less_likely = [result for result, _ in from_code_book[len(likely) :]]
    return [*likely, *whole_matches, *less_likely, *partial_matches][:_MOST_BY_WORDS]


def _look_up_in_code_book(release: Release, query: str) -> list[tuple[FoundCode, float]]:
    """Return what the automatic coder finds for these words, each with its chance of being wanted, the best first.

    It finds nothing for a code set other than ICD-10-CM, nor while another request is making it.
    """
    has_words_to_search_for = bool(lookup.readings_of_query(query))
    coder = site_coder_unless_busy() if release.system == ICD10CM and has_words_to_search_for else None
    if not coder:
        return []
    # With no date, or one past the code book's last day, that last day is used.
    looked_up = coder.look_up(query, release.day or date.max, _MOST_BY_WORDS)
    entries = {entry.code: entry for entry in release.entries([found.code for found in looked_up])}
    results = []
    for code, path, chance in looked_up:
        if entry := entries.get(code):
            results.append((FoundCode(entry, term="" if path == entry.title else path), chance))
    return results
