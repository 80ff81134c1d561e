"""Finding procedure codes by their common names, by the index's terms and by their titles.

A query must hold a name: a common one, a term of the index, or a root operation such as "Excision". Its other words
are details, which choose among the name's codes. A detail that none of those codes has, such as the "status" of
"tracheostomy status", shows that the name is not what was meant, and so a diagnosis finds nothing.

A start is a code's first characters. The first three are its table, and the first four its site. A target is the codes
of one table that a name leads to. A release is the code set on one day.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import NamedTuple

from ml.codebook import procedure_names as names
from ml.codebook.procedure_axes import APPROACH, BODY_PART, CODE_LENGTH, TABLE_LENGTH, axis_name
from ml.codebook.procedure_names import SITE_LENGTH, NameSource, ProcedureName, Target, name_words
from ml.terminology.codes import ICD10PCS
from ml.terminology.search_roots import search_root
from webapp.catalogue.code_set import CodeEntry, Release
from webapp.catalogue.procedure_builder import next_step
from webapp.catalogue.procedure_release import ProcedureRelease
from webapp.catalogue.queries import unstored_files
from webapp.catalogue.word_search import FoundCode, find_by_words

_SIDES = frozenset(["left", "right", "bilateral"])
_MOST_WORDS = 12
_MOST_READINGS = 8
_MOST_TARGETS_READ = 30
# A target with more sites than this is offered as its table, unless the query has details that choose among them.
_MOST_SITES_LISTED = 6
_SHORTEST_UNFINISHED_WORD = 5
# With more, "hydrocele" would be taken for the start of "hydrocelectomy".
_MOST_LETTERS_ADDED = 4
_LEAST_SIMILARITY = 0.85
# Only a word with one of these endings has its spelling put right, or "thrombosis" would become "thrombolysis".
_ENDING_OF_A_PROCEDURE = re.compile(r"(?:omy|plasty|scopy|centesis)$")
# What follows one of these is why the procedure was done, as in "appendectomy for appendicitis".
_REASON = re.compile(r"\b(?:for|due to)\b.*", re.IGNORECASE)


class _Details(NamedTuple):
    """The words of a query that are not in the name that it holds."""

    needed: frozenset[str]  # each code must have these
    sides: frozenset[str]  # these and the approaches count only where some code has them
    approaches: str  # the fifth characters that the words stand for


class _Match(NamedTuple):
    """The codes of one target that fit the query."""

    target: Target
    entries: list[CodeEntry]


def find_procedures(release: Release, query: str, most: int) -> list[FoundCode]:
    """Return the procedures that the query names, the best first.

    Where details remain to be chosen, a result is the start of some codes, and is not billable.
    """
    if release.system != ICD10PCS:
        return find_by_words([release], query, most)
    found = _find_by_names(release, _readings(query), most) or _find_by_names(release, _guesses(query), most)
    if len(found) < most:
        found += _find_in_loaded_files(release, query, most)
    return _first_distinct(found, most)


def is_a_procedure_name(query: str) -> bool:
    """Say whether the query plainly names a procedure, in whole words that could not be meant as a diagnosis."""
    also_diagnoses = names.listed_words("also_diagnoses")
    newest_release = ProcedureRelease(ICD10PCS, unstored_files(), day=None)
    for words in _readings(query):
        for name in names.names_within(words):
            is_whole_common_name = name.source == NameSource.COMMON and len(name.words) > 1
            is_plain = is_whole_common_name or set(name_words(query)).isdisjoint(also_diagnoses)
            if is_plain and _matches(newest_release, name, words):
                return True
    return False


def _readings(query: str) -> list[frozenset[str]]:
    """Return the query's words as typed, then without any reason, and then with the stand-ins that its terms have."""
    typed = [frozenset(name_words(text)[:_MOST_WORDS]) for text in (query, _REASON.sub("", query))]
    readings = dict.fromkeys(typed)
    # A query may have two terms with stand-ins, such as an operation and a body part.
    for _ in range(2):
        readings |= dict.fromkeys(other for words in list(readings) for other in names.other_wordings(words))
    return list(readings)[:_MOST_READINGS]


def _guesses(query: str) -> list[frozenset[str]]:
    """Return the query's words with one that is in no name or title finished, or with its spelling put right."""
    words = frozenset(name_words(query)[:_MOST_WORDS])
    known = names.words_of_names()
    guesses = []
    for word in sorted(words - known):
        if len(word) < _SHORTEST_UNFINISHED_WORD or names.sites_with(word):
            continue
        longest = len(word) + _MOST_LETTERS_ADDED
        meant = sorted(other for other in known if other.startswith(word) and len(other) <= longest)
        if not meant and _ENDING_OF_A_PROCEDURE.search(word):
            meant = get_close_matches(word, [other for other in known if other[0] == word[0]], 1, _LEAST_SIMILARITY)
        guesses += [words - {word} | {other} for other in meant]
    return guesses[:_MOST_READINGS]


def _find_by_names(release: Release, readings: Sequence[frozenset[str]], most: int) -> list[FoundCode]:
    """Return what each name in the readings leads to, the surest name first."""
    held = [(name, words) for words in readings for name in names.names_within(words)]
    found: list[FoundCode] = []
    has_a_common_name = False
    for name, words in sorted(held, key=lambda pair: pair[0].source):
        if has_a_common_name and name.source == NameSource.OPERATION:
            break
        matches = _matches(release, name, words)
        has_a_common_name |= bool(matches) and name.source == NameSource.COMMON
        leading = (result for match in matches for result in _leading_results(release, match))
        if found:
            # A whole table adds nothing to what a surer name has found.
            leading = (result for result in leading if len(result.entry.code) > TABLE_LENGTH)
        # A common name has few codes, which are worth listing whole. So has the best name, if it has one target.
        is_narrow = name.source == NameSource.COMMON or (len(matches) == 1 and not found)
        whole_codes = (
            FoundCode(entry, match.target.term)
            for match in matches
            for entry in match.entries
            if is_narrow and len(_sites_of(match)) <= _MOST_SITES_LISTED
        )
        found = _first_distinct([*found, *islice(chain(leading, whole_codes), 2 * most)], most)
        if len(found) == most:
            break
    return found


def _matches(release: Release, name: ProcedureName, words: frozenset[str]) -> list[_Match]:
    """Return the name's targets that have codes with the query's details, the likeliest first."""
    details = _details(words - name.words)
    matches = []
    for target in name.targets:
        if entries := _entries_with(release, target, details.needed - target.subterm_words):
            matches.append(_Match(target, entries))
        if len(matches) == _MOST_TARGETS_READ:
            break
    for side in sorted(details.sides):
        on_that_side = [
            _Match(target, [entry for entry in entries if search_root(side) in _roots(entry.title)])
            for target, entries in matches
        ]
        matches = [match for match in on_that_side if match.entries] or matches
    by_that_approach = [
        _Match(target, [entry for entry in entries if _has_approach(entry.code, details.approaches)])
        for target, entries in matches
    ]
    matches = [match for match in by_that_approach if match.entries] or matches
    if name.source == NameSource.COMMON:
        return matches
    return sorted(matches, key=lambda match: _distance(match, words))


def _distance(match: _Match, words: frozenset[str]) -> tuple[int, int]:
    """Count the words that the match's term adds to the query, and then those that its title has only in other forms.

    The second puts "Excision of Stomach" before "Excision of Gastric Artery".
    """
    title_words = name_words(match.entries[0].title)
    return len(match.target.subterm_words - words), len(words.difference(title_words))


def _details(words: frozenset[str]) -> _Details:
    characters_by_word = names.name_lists()["approaches"]
    approaches = "".join(characters_by_word.get(word, "") for word in words)
    needed = words - _SIDES - set(characters_by_word) - names.listed_words("ignored")
    return _Details(needed, words & _SIDES, approaches)


def _has_approach(code: str, approaches: str) -> bool:
    return code[APPROACH : APPROACH + 1] in tuple(approaches) and axis_name(code[:APPROACH]) == "Approach"


def _entries_with(release: Release, target: Target, needed: frozenset[str]) -> list[CodeEntry]:
    """Return the target's codes whose titles have all these words. With no words, a whole table stands for itself."""
    start = target.pattern.partition("[")[0]
    if not needed and target.pattern == target.table:
        return release.entries([target.table])
    starts = [start]
    if needed:
        # Only the sites that have each word in some title are read.
        sites = _sites_with_all(needed).get(target.table, [])
        starts = [max(site, start, key=len) for site in sites if site.startswith(start[:SITE_LENGTH])]
    roots = set(map(search_root, needed))
    pattern = re.compile(target.pattern)
    return [
        entry
        for each_start in starts[:_MOST_TARGETS_READ]
        for entry in release.starting_with(each_start)
        if entry.is_billable and pattern.match(entry.code) and (not roots or roots <= _roots(entry.title))
    ]


@lru_cache(maxsize=100)
def _sites_with_all(words: frozenset[str]) -> dict[str, list[str]]:
    """Return, by table, the sites at which each of these words is in some title."""
    sites = sorted(frozenset.intersection(*map(names.sites_with, words)))
    return {table: list(group) for table, group in groupby(sites, key=lambda site: site[:TABLE_LENGTH])}


@lru_cache(maxsize=2000)
def _roots(title: str) -> frozenset[str]:
    return frozenset(map(search_root, name_words(title)))


def _sites_of(match: _Match) -> list[list[CodeEntry]]:
    """Group a match's codes by their site, the one with the shortest title first."""
    sites = [list(entries) for _, entries in groupby(match.entries, key=lambda entry: entry.code[:SITE_LENGTH])]
    return sorted(sites, key=lambda entries: len(entries[0].title.split()))


def _leading_results(release: Release, match: _Match) -> Iterator[FoundCode]:
    """Yield one result for each of the match's sites, or its table if those are many."""
    sites = _sites_of(match)
    for entries in sites if len(sites) <= _MOST_SITES_LISTED else [match.entries]:
        start = _shared_start(entries)
        # Of codes that differ only in their qualifier, the one that has none is meant unless the query says otherwise.
        plain = [entry for entry in entries if entry.code in (start, f"{start}Z") and len(entry.code) == CODE_LENGTH]
        yield FoundCode(plain[0] if plain else _entry_for_start(release, start, entries[0]), match.target.term)


def _shared_start(entries: Sequence[CodeEntry]) -> str:
    start = entries[0].code
    while not all(entry.code.startswith(start) for entry in entries):
        start = start[:-1]
    return start


def _entry_for_start(release: Release, start: str, code_below: CodeEntry) -> CodeEntry:
    """Make an entry for a start, which no list has a title for, such as "Resection, Appendix …" for 0DTJ."""
    if len(start) == TABLE_LENGTH:
        return release.entry(start) or code_below
    step = next_step(release, start)
    labels = [value.label for value in step.chosen[BODY_PART - 1 :] if value.character != "Z"] if step else []
    return code_below._replace(code=start, title=f"{', '.join(labels)} …", is_billable=False)


def _find_in_loaded_files(release: Release, query: str, most: int) -> list[FoundCode]:
    """Return what the site's own files, such as a later release or its synonyms, have for every word of the query."""
    words = set(map(search_root, name_words(query)))
    found = find_by_words([release], query, most)
    # A title may hold the name of a diagnosis, as "Control Bleeding" does, so it counts only with a name beside it.
    has_a_name = bool(names.names_within(frozenset(name_words(query))))
    return [result for result in found if words <= _roots(result.wording) and (result.term or has_a_name)]


def _first_distinct(found: Sequence[FoundCode], most: int) -> list[FoundCode]:
    by_code: dict[str, FoundCode] = {}
    for result in found:
        by_code.setdefault(result.entry.code, result)
    return list(by_code.values())[:most]
