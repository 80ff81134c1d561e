"""Which of the site's loaded files make up a code set on a day.

A release's list of codes (an "order file") says which codes exist. Its tabular list has the chapters and blocks, and
the instructions. Its indexes give other names for the codes. A file that `is_installed` is a shipped one, which comes
with Chartsift. Those cover ICD-10-CM and ICD-10-PCS for every year since they began, and `history.py` says which of the
diagnosis codes were valid when. A table is a site's own list of codes or synonyms.
"""

from collections.abc import Sequence
from copy import copy
from datetime import date

from ml.releases.parts import ReleaseFileKind
from ml.terminology.codes import (
    DIAGNOSES,
    ICD10PCS,
    PROCEDURES,
    standard_system,
)
from webapp.catalogue.history import release_start
from webapp.catalogue.models import ReleaseFile
from webapp.catalogue.queries import INDEX_KINDS, replacements


def _dated_for(file: ReleaseFile, day: date | None) -> ReleaseFile:
    """Return the file with the start that counts on this day.

    The shipped list of codes holds every release, so a copy of it is dated as the one in force. No other file changes.
    """
    if not file.is_shipped_list:
        return file
    dated = copy(file)
    dated.starts = release_start(file.system, day)
    return dated


class FileChoice:
    """The files of one code set on one day, or with no day, those of its newest release."""

    def __init__(self, system: str, files: Sequence[ReleaseFile], day: date | None) -> None:
        """Choose among all the site's loaded `files`."""
        self.system = system
        self.day = day
        # Imported codes, and tables that an earlier Chartsift loaded, may call CPT by another name, such as CPT4.
        self._files = [file for file in files if standard_system(file.system) == standard_system(system)]
        self.source = self._choose_source()  # the file that says which codes exist, and names the release
        self.is_shipped = bool(self.source and self.source.is_shipped_list)
        self.tabular = self._choose_tabular_list()  # the file that gives the instructions
        self.code_lists = self._choose_code_lists()

    def searched_files(self) -> list[ReleaseFile]:
        """Return the files whose words a search reads: the lists, an index of each kind, and the site's tables."""
        indexes = [self._choose_index(kind) for kind in INDEX_KINDS]
        files = [*self.code_lists, self.tabular, *indexes, *self._files_of_kind(ReleaseFileKind.TABLE)]
        return [file for file in dict.fromkeys(files) if file]

    def _choose_source(self) -> ReleaseFile | None:
        """Return the official file that says which codes exist on the day: a list of codes, or else a tabular list."""
        files = self._files_of_kind(ReleaseFileKind.CODES, ReleaseFileKind.TABULAR)
        official = [_dated_for(file, self.day) for file in files]
        dated = [file for file in official if file.starts]
        # Files with no date are considered only if no file has a date.
        return min(dated or official, key=self._rank, default=None)

    def _choose_tabular_list(self) -> ReleaseFile | None:
        """Return the file that gives the instructions, which is usually the tabular list of the nearest year.

        The shipped codes go with the one that the automatic coder follows: the shipped one, unless the site has loaded
        one of that year or later.
        """
        if not self.is_shipped:
            return self.nearest_file(ReleaseFileKind.TABULAR)
        replacement = replacements(self._files_of_kind(ReleaseFileKind.TABULAR)).get(ReleaseFileKind.TABULAR)
        return replacement or self._shipped_tabular_list()

    def _shipped_tabular_list(self) -> ReleaseFile | None:
        installed = [file for file in self._files_of_kind(ReleaseFileKind.TABULAR) if file.is_installed]
        return max(installed, key=lambda file: file.pk, default=None)

    def _choose_code_lists(self) -> list[ReleaseFile]:
        """Return the files that together hold the release's codes."""
        if self.is_shipped and self.system == ICD10PCS:
            # The shipped procedures are not in the database.
            return []
        if self.is_shipped:
            # The shipped list of codes stores only what the shipped tabular list lacks.
            return [file for file in (self._shipped_tabular_list(), self.source) if file]
        if self.source:
            return [self.source]
        # A site's synonyms for a few ICD codes are no list of them all.
        return [] if self.is_icd else self._files_of_kind(ReleaseFileKind.TABLE)

    def _choose_index(self, kind: ReleaseFileKind) -> ReleaseFile | None:
        """Return the index of this kind for the release's year, or else the newest."""
        year = self.source.fiscal_year if self.source else None
        indexes = self._files_of_kind(kind)
        return max(indexes, key=lambda file: (file.fiscal_year == year, file.starts or date.min, file.pk), default=None)

    def nearest_file(self, kind: ReleaseFileKind) -> ReleaseFile | None:
        """Return the file of this kind for the release's year, or else for the nearest year."""
        year = self.source.fiscal_year if self.source else 0
        files = self._files_of_kind(kind)
        return min(files, key=lambda file: (abs(file.fiscal_year - year), self._rank(file)), default=None)

    def _rank(self, file: ReleaseFile) -> tuple[int, int, bool, int, bool, int]:
        """Return a key that sorts the file that best fits the day first."""
        return (
            self.days_outside(file),  # the nearest to the day
            -file.fiscal_year,  # then the newest year
            file.is_installed,  # then one that the site loaded, before a shipped one
            -(file.starts or date.min).toordinal(),  # then the year's latest update
            file.kind != ReleaseFileKind.CODES,  # then a list of codes, before a tabular list
            -(file.pk or 0),  # then the last to be loaded; a shipped file that is not stored has no id
        )

    def days_outside(self, file: ReleaseFile) -> int:
        """Count how far the day lies outside the file's period. It is 0 inside it, or if either has no date."""
        if not (self.day and file.starts and file.ends):
            return 0
        return max(0, (file.starts - self.day).days, (self.day - file.ends).days)

    @property
    def is_icd(self) -> bool:
        return self.system in DIAGNOSES + PROCEDURES

    def _files_of_kind(self, *kinds: ReleaseFileKind) -> list[ReleaseFile]:
        return [file for file in self._files if file.kind in kinds]
