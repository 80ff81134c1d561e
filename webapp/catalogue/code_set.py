"""Looking codes up in a release, which is one code set, such as ICD-10-CM, as it stood in one fiscal year.

A fiscal year starts on October 1. A `system` is a code set's name, such as "ICD10CM". A category is the start that
related codes share, such as the I50 of I50.22, and blocks and chapters are ranges of categories. A heading is a code
that needs more characters to be billable. `file_choice.py` says which files are read.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Length
from django.utils.formats import date_format

from ml.codebook import shipped
from ml.releases.parts import ReleaseFileKind
from ml.terminology.codes import (
    ICD9CM,
    ICD9PROC,
    ICD10CM,
    Code,
    system_label,
)
from ml.terminology.concepts import Instruction, broader_codes, category_by_spelling
from webapp.catalogue.file_choice import FileChoice
from webapp.catalogue.history import shipped_history
from webapp.catalogue.models import Concept, FileIdentity, ReleaseFile

_MOST_CACHED_ENTRIES = 20_000
_BRIEF_COLUMNS = ("code", "title", "parent", "category", "is_billable")
_ALL_COLUMNS = (*_BRIEF_COLUMNS, "synonyms", "instructions")


class CodeEntry(NamedTuple):
    """A code, block or chapter of a release."""

    system: str
    code: str
    title: str
    parent: str  # the code, block or chapter just above it
    category: str  # such as I50 for I50.22; empty for a block or chapter
    is_billable: bool  # false if it needs more characters
    synonyms: tuple[str, ...] = ()
    instructions: tuple[Instruction, ...] = ()  # those printed at it, without those that it inherits

    @property
    def key(self) -> Code:
        return Code(self.system, self.code)


@lru_cache(maxsize=8)
def _entry_cache(system: str, *files: FileIdentity | None) -> dict[str, CodeEntry | None]:
    """Return the dict in which this process keeps what it has read from these files, with None for an absent code.

    A file never changes, so none of it goes stale.
    The arguments are only the key under which `lru_cache` keeps the dict, which starts empty.
    """
    return {}


@lru_cache(maxsize=2)
def _codes_in_file(file: FileIdentity) -> frozenset[str]:
    return frozenset(Concept.objects.filter(file=file.pk).values_list("code", flat=True))


class Release:
    """One code set on one day, or with no day, its newest release. It is made for a request, and then dropped."""

    def __init__(self, system: str, files: Sequence[ReleaseFile], day: date | None) -> None:
        """Choose, among all the site's loaded `files`, those that make up this code set on the day."""
        self.system = system
        self.label = system_label(system)
        self.day = day
        self._chosen = FileChoice(system, files, day)
        self.source = self._chosen.source  # the file that says which codes exist, and names the release
        self.is_shipped = self._chosen.is_shipped
        self.tabular = self._chosen.tabular  # the file that gives the instructions
        identities = [file.identity if file else None for file in [self.tabular, *self._chosen.code_lists]]
        self._cached = _entry_cache(system, *identities)
        # Clearing bounds the memory. This `Release` keeps the dict that it has, and the next one gets an empty dict.
        if len(self._cached) > _MOST_CACHED_ENTRIES:
            _entry_cache.cache_clear()

    @property
    def name(self) -> str:
        """Return a name such as "ICD-10-CM FY2026"."""
        return self.source.release_name if self.source else self.label

    @property
    def is_loaded(self) -> bool:
        """Say whether the site has any list of this set's codes, for whatever year."""
        return self.is_shipped or bool(self._chosen.code_lists)

    @property
    def covers_the_day(self) -> bool:
        """Say whether the list of codes was in force on the day, and is not just the nearest that is loaded."""
        if not self.is_loaded:
            return False
        # A code set that is made only of a site's tables has no `source`, and so no dates to fall outside of.
        return self.source is None or self._chosen.days_outside(self.source) == 0

    @property
    def warning(self) -> str:
        """Tell a coder if the release is missing, is of another date, or borrows its instructions. Else return ""."""
        source = self.source
        if not self.is_loaded:
            return f"No {self.label} release is loaded, so its codes cannot be checked."
        if source and source.starts and source.ends and self.day and not self.covers_the_day:
            if self.day > source.ends:
                when = f"ended on {date_format(source.ends)}"
            else:
                when = f"began on {date_format(source.starts)}"
            return (
                f"No {self.label} release is loaded for {date_format(self.day)}. "
                f"The nearest is used: {self.name}, which {when}."
            )
        # The shipped codes of every year share one tabular list, so they get no warning about it.
        tabular = self.tabular if self.system == ICD10CM and not self.is_shipped else None
        if source and tabular and (tabular.fiscal_year != source.fiscal_year or self._chosen.days_outside(tabular)):
            return f"The tabular list for this date is not loaded. Instructions are from {tabular.release_name}."
        return ""

    def searched_files(self) -> list[ReleaseFile]:
        return self._chosen.searched_files()

    def entry(self, code: str) -> CodeEntry | None:
        """Return the entry of a code, block or chapter, or None if the release lacks it on this day."""
        if code not in self._cached:
            self._read_into_cache({code})
        return self._as_on_the_day(self._cached[code])

    def entries(self, codes: Iterable[str]) -> list[CodeEntry]:
        """Return the entries of those codes that the release has, in the order given, with at most one query."""
        codes = list(codes)
        if uncached := {code for code in codes if code not in self._cached}:
            self._read_into_cache(uncached)
        entries = [self._as_on_the_day(self._cached[code]) for code in codes]
        return [entry for entry in entries if entry]

    def lineage(self, code: str) -> list[CodeEntry]:
        """Return the entries from a code up to its chapter. If the code is absent, start at the nearest above it."""
        entries_longest_first = filter(None, map(self.entry, self._with_prefixes(code)))
        entry = next(entries_longest_first, None)
        lineage: list[CodeEntry] = []
        # In a site's table, the parents could run in a circle.
        while entry and entry not in lineage:
            lineage.append(entry)
            entry = self.entry(entry.parent) if entry.parent else None
        return lineage

    def instructions(self, code: str) -> list[Instruction]:
        """Return the instructions at a code and those that it inherits, the nearest first."""
        return [instruction for entry in self.lineage(code) for instruction in entry.instructions]

    def preload_lineages(self, codes: Iterable[str]) -> None:
        """Cache these codes and their ancestors, with one query for each level in place of several for each code."""
        level = {prefix for code in codes for prefix in self._with_prefixes(code)}
        while uncached := {code for code in level if code not in self._cached}:
            # `entries` caches this level, and its parents are the next.
            level = {entry.parent for entry in self.entries(uncached) if entry.parent}

    def children(self, code: str) -> list[CodeEntry]:
        """Return the entries just below a code or block, in the release's order and without their instructions."""
        condition = Q(parent=code)
        entry = self.entry(code) if self._chosen.is_icd else None
        # The category only speeds the query. A block has none.
        if entry and entry.category:
            condition &= Q(category=entry.category)
        return self._list_entries(condition)

    def starting_with(self, start: str, most: int | None = None) -> list[CodeEntry]:
        """Return the codes that start so, in the release's order and without their instructions.

        If there are more than `most`, the shortest are kept.
        """
        # The category only speeds the query.
        in_category = Q(category=category_by_spelling(Code(self.system, start))) if self._chosen.is_icd else Q()
        return self._list_entries(in_category & Q(code__startswith=start), most)

    def poa_exempt_codes(self) -> frozenset[str]:
        """Return the codes that need no present-on-admission indicator, by the list of the nearest year."""
        file = self._chosen.nearest_file(ReleaseFileKind.POA_EXEMPT)
        if not file:
            return frozenset()
        return shipped.poa_exempt_codes() if file.is_installed else _codes_in_file(file.identity)

    @property
    def has_exempt_list_for_the_day(self) -> bool:
        """Say whether the day's own year has a list of the codes that need no present-on-admission indicator."""
        file = self._chosen.nearest_file(ReleaseFileKind.POA_EXEMPT)
        if not file or not self.source:
            return False
        # The release's year is the day's own only if the release covers the day.
        return file.fiscal_year == self.source.fiscal_year and self.covers_the_day

    def _read_into_cache(self, codes: Collection[str]) -> None:
        """Read these codes from the lists of codes and the tabular list, and cache what the two say together."""
        files = [*self._chosen.code_lists, self.tabular] if self.tabular else self._chosen.code_lists
        code_list_ids = {file.pk for file in self._chosen.code_lists}
        rows = Concept.objects.filter(file__in=files, code__in=codes).exclude(title="")
        from_code_list = {}
        from_tabular = {}
        # Where two lists have a code, the one that was loaded later overwrites the other. One file may serve both as a
        # list of codes and as the tabular list, so a row can go into both dicts.
        # Asked to order the rows, SQLite would scan each whole file.
        for row in sorted(rows.values_list("file", *_ALL_COLUMNS, named=True), key=lambda row: row.file):
            entry = self._full_entry(row)
            if row.file in code_list_ids:
                from_code_list[row.code] = entry
            if self.tabular and row.file == self.tabular.pk:
                from_tabular[row.code] = entry
        for code in codes:
            self._cached[code] = self._merge(from_code_list.get(code), from_tabular.get(code))

    def _merge(self, from_code_list: CodeEntry | None, from_tabular: CodeEntry | None) -> CodeEntry | None:
        """Join a code's two entries. The list of codes decides whether it exists, its title and if it is billable."""
        if not from_tabular:
            return from_code_list
        if from_code_list:
            return from_tabular._replace(title=from_code_list.title, is_billable=from_code_list.is_billable)
        # No list of codes has the chapters and blocks, and ICD-9-CM's has only the billable codes.
        is_block_or_chapter = not from_tabular.category
        is_icd9_heading = self.system in (ICD9CM, ICD9PROC) and not from_tabular.is_billable
        return from_tabular if is_block_or_chapter or is_icd9_heading else None

    def _list_entries(self, condition: Q, most: int | None = None) -> list[CodeEntry]:
        """Return the day's codes whose rows match, in order, without synonyms or instructions.

        With `most`, only that many rows are read, those of the shortest codes. `place` is a row's position in its file.
        """
        concepts: QuerySet[Concept] = Concept.objects.filter(condition, file__in=self._chosen.code_lists).exclude(
            title=""
        )
        if most:
            concepts = concepts.order_by(Length("code"), "place")[:most]
        # The rows are sorted in Python, as SQLite would otherwise walk the whole file in its order.
        rows = list(concepts.values_list("place", "file", *_BRIEF_COLUMNS, named=True))
        if self.is_shipped:
            # The shipped codes are in two files, whose places cannot be compared, so they are sorted by code.
            rows.sort(key=lambda row: (row.code, row.file))
        else:
            rows.sort(key=lambda row: (row.place, row.file))
        # If two files have a code, the row that is sorted last is kept.
        by_code = {row.code: self._brief_entry(row) for row in rows}
        return list(filter(None, map(self._as_on_the_day, by_code.values())))

    def _brief_entry(self, row: Any) -> CodeEntry:
        """Make an entry from a row that has the `_BRIEF_COLUMNS`."""
        return CodeEntry(self.system, row.code, row.title, row.parent, row.category, row.is_billable)

    def _full_entry(self, row: Any) -> CodeEntry:
        """Make an entry from a row that has `_ALL_COLUMNS`."""
        instructions = Concept.read_instructions(row.instructions)
        return self._brief_entry(row)._replace(synonyms=tuple(row.synonyms.splitlines()), instructions=instructions)

    def _as_on_the_day(self, entry: CodeEntry | None) -> CodeEntry | None:
        """Return a code as it stood on the day, or None if it did not exist then.

        Only the shipped files need this, as they hold every year's codes. Blocks and chapters are not dated.
        """
        if entry is None or not self.is_shipped or not entry.category:
            return entry
        history = shipped_history()
        if not history.is_listed(entry.code, self.day):
            return None
        return entry._replace(is_billable=history.is_billable(entry.code, self.day))

    def _with_prefixes(self, code: str) -> list[str]:
        """Return the code, and then each shorter code that it starts with, the longest first."""
        return [code, *broader_codes(Code(self.system, code))]
