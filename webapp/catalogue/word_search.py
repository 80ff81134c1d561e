"""Finding codes by the words of their titles and index terms.

Each loaded file has a search index in the `Word` table, which `ml.terminology.lookup` builds and scores. A reading is
the query's words, with any abbreviations written out in one of their meanings.

So "CHF" has the readings ["congestive", "heart", "failure"] and ["chf"]. A release is one code set on one day, and is
made of several files. A concept is a code's row in one file, and its names are its title and synonyms.
`release_of_file` has the release of each searched file, by the file's id.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from itertools import groupby
from typing import NamedTuple

from django.db.models import Q, QuerySet

from ml.terminology import lookup
from ml.terminology.codes import DIAGNOSES, ICD10PCS
from ml.terminology.search_roots import search_root
from webapp.catalogue.code_set import CodeEntry, Release
from webapp.catalogue.models import Concept, Word

_MOST_CONCEPTS_READ = 60
_DIAGNOSIS_BONUS = 1
_SHORTEST_CORRECTED = 6
_LEAST_SIMILARITY = 0.85
_PCS_CODE_LENGTH = 7


class FoundCode(NamedTuple):
    """A result of a search."""

    entry: CodeEntry
    term: str = ""  # the path through the index, or the other name, that it was found by

    @property
    def wording(self) -> str:
        """Return all the words that the result shows."""
        return f"{self.entry.title} {self.term}"


class _ConceptPlace(NamedTuple):
    """Where a concept stands in the loaded files."""

    file_id: int
    place: int  # its position in the file


class _WordRow(NamedTuple):
    """One word of one file's search index."""

    file_id: int
    word: str
    root: str  # what the word's different forms share
    postings: bytes  # the names that hold the word, packed as `lookup` reads them


def find_by_words(releases: Sequence[Release], query: str, most: int) -> list[FoundCode]:
    """Return the codes of these releases whose names best match the query, the best first."""
    release_of_file = {file.pk: release for release in releases for file in release.searched_files()}
    readings = lookup.readings_of_query(query)
    if not (release_of_file and readings):
        return []
    word_rows, readings = _read_words_and_correct_spelling(list(release_of_file), readings)
    best_concepts = _best_concepts(readings, word_rows, release_of_file)
    names_by_code = _other_names(best_concepts, release_of_file)
    for release in releases:
        # This call is only for speed. It caches the release's entries with one query, for the loop below.
        release.entries(code for its_release, code in names_by_code if its_release is release)
    results = []
    for (release, code), other_names in names_by_code.items():
        # An index of another year may point to a code that this release lacks.
        entry = release.entry(code) or _procedure_heading(release, code)
        if entry:
            # The term is empty if the title holds as much of the query as any other name does.
            results.append(FoundCode(entry, term=lookup.closest_name(readings, entry.title, other_names)))
        if len(results) == most:
            break
    return results


def _best_concepts(
    readings: Sequence[Sequence[str]], rows: Collection[_WordRow], release_of_file: Mapping[int, Release]
) -> list[_ConceptPlace]:
    """Score the concepts that these rows of the files' indexes point to, and return the best, in order."""
    file_ids = list(release_of_file)
    indexes: dict[int, list[lookup.IndexedWord]] = {file_id: [] for file_id in file_ids}
    # The rows come as a set, and sorting them keeps the results the same from run to run.
    for row in sorted(rows):
        indexes[row.file_id].append(lookup.IndexedWord(row.word, row.root, row.postings))
    scores = {}
    # Each match is a name's score, the position of its file among `indexes`, and the place of its concept in that file.
    matches = lookup.best_phrases(readings, list(indexes.values()), most=_MOST_CONCEPTS_READ)
    # A concept may match by several names. Sorting puts its best score last, and that is the one kept.
    for score, file_number, place in sorted(matches):
        file_id = file_ids[file_number]
        # A word such as "heart" is likelier to be meant as a diagnosis than as a procedure.
        bonus = _DIAGNOSIS_BONUS if release_of_file[file_id].system in DIAGNOSES else 0
        scores[_ConceptPlace(file_id, place)] = score + bonus
    return sorted(scores, key=lambda concept: (-scores[concept], concept))[:_MOST_CONCEPTS_READ]


def _other_names(
    concepts: Sequence[_ConceptPlace], release_of_file: Mapping[int, Release]
) -> dict[tuple[Release, str], list[str]]:
    """Return the synonyms of these concepts, by release and code, in the concepts' order."""
    rows = Concept.objects.filter(
        file__in={concept.file_id for concept in concepts}, place__in=[concept.place for concept in concepts]
    ).values_list("file", "place", "code", "synonyms")
    # The query pairs every file with every place, so it also returns rows that are never looked up.
    by_place = {_ConceptPlace(file_id, place): (code, synonyms) for file_id, place, code, synonyms in rows}
    names: dict[tuple[Release, str], list[str]] = defaultdict(list)
    for concept in concepts:
        code, synonyms = by_place[concept]
        names[release_of_file[concept.file_id], code] += synonyms.splitlines()
    return names


def _procedure_heading(release: Release, start: str) -> CodeEntry | None:
    """Make an entry for the first characters of some ICD-10-PCS codes, or return None if these are not that.

    That code set's index gives only a code's start, which no list has a title for.
    """
    if release.system != ICD10PCS or len(start) >= _PCS_CODE_LENGTH:
        return None
    codes_below = release.starting_with(start)
    if not codes_below:
        return None
    # Nearly every title ends in some "Approach", which says nothing once its kind is left out.
    title = _shared_title(codes_below).removesuffix(" Approach")
    return codes_below[0]._replace(code=start, title=title, is_billable=False)


def _shared_title(entries: Sequence[CodeEntry]) -> str:
    """Return the first entry's title, with "…" for each run of words that not all the titles have.

    "Excision of Left Lung" and "Excision of Right Lung" give "Excision of … Lung".
    """
    titles = [entry.title.replace(",", "").split() for entry in entries]
    shared_words = set(titles[0]).intersection(*titles)
    runs = groupby(titles[0], key=lambda word: word in shared_words)
    return " ".join(" ".join(run) if is_shared else "…" for is_shared, run in runs)


def _read_words_and_correct_spelling(
    file_ids: Sequence[int], readings: Sequence[Sequence[str]]
) -> tuple[set[_WordRow], list[list[str]]]:
    """Return the files' index rows for the readings' words, and the readings with any misspelled word put right.

    A word is corrected only if no indexed word starts with it or shares its root.
    """
    typed = {word for reading in readings for word in reading}
    indexed_words = Word.objects.filter(file__in=file_ids)
    rows = _read_rows(indexed_words, typed)
    corrections = {}
    for word in typed:
        root = search_root(word)
        is_known = any(row.word.startswith(word) or row.root == root for row in rows)
        correction = None if is_known else _closest_spelling(indexed_words, word)
        if correction:
            corrections[word] = correction
    if corrections:
        rows |= _read_rows(indexed_words, set(corrections.values()))
    return rows, [[corrections.get(word, word) for word in reading] for reading in readings]


def _read_rows(indexed_words: QuerySet[Word], typed: set[str]) -> set[_WordRow]:
    """Return the rows for the typed words, for their other forms, and for longer words that start with them."""
    condition = Q(word__in=typed) | Q(form__in=[search_root(word) for word in typed])
    for word in typed:
        if lookup.may_be_cut_short(word):
            condition |= _starts_with(word)
    rows = indexed_words.filter(condition).values_list("file", "word", "form", "postings")
    return {_WordRow(file_id, word, root, bytes(postings)) for file_id, word, root, postings in rows}


def _closest_spelling(indexed_words: QuerySet[Word], word: str) -> str | None:
    """Return the indexed word that a long word is probably a slip for. Its first three letters must be right."""
    if len(word) < _SHORTEST_CORRECTED:
        return None
    candidates = set(indexed_words.filter(_starts_with(word[:3])).values_list("word", flat=True))
    closest = get_close_matches(word, candidates, n=1, cutoff=_LEAST_SIMILARITY)
    return closest[0] if closest else None


def _starts_with(start: str) -> Q:
    """Match the indexed words that begin with `start`."""
    # This is a range, because neither SQLite nor PostgreSQL would use its index for LIKE. "zzzz" sorts after the
    # endings that real words have.
    return Q(word__range=(start, start + "zzzz"))
