"""Looking up ICD-10-PCS, whose shipped codes are in tables of their own."""

from collections.abc import Iterable

from ml.codebook import procedures
from ml.codebook.procedure_axes import TABLE_LENGTH
from ml.codebook.procedures import DatedProcedure
from webapp.catalogue.code_set import CodeEntry, Release
from webapp.catalogue.history import nearest_shipped_day


class ProcedureRelease(Release):
    """ICD-10-PCS on one day. Unless a list that the site loaded is in force, its codes come from the shipped tables.

    Those are not in the database. A code's parent is its table, such as 0DT, then its body system and its section.
    """

    def entry(self, code: str) -> CodeEntry | None:
        if not self.is_shipped:
            return super().entry(code)
        return next(iter(self.entries([code])), None)

    def entries(self, codes: Iterable[str]) -> list[CodeEntry]:
        if not self.is_shipped:
            return super().entries(codes)
        return self._valid_entries(filter(None, map(procedures.find_procedure, codes)))

    def preload_lineages(self, codes: Iterable[str]) -> None:
        if not self.is_shipped:
            super().preload_lineages(codes)

    def children(self, code: str) -> list[CodeEntry]:
        if not self.is_shipped:
            return super().children(code)
        if len(code) >= TABLE_LENGTH:
            return self._valid_entries(procedures.procedures_in_table(code).values())
        headings = procedures.procedure_headings().values()
        return self._valid_entries(heading for heading in headings if heading.code[:-1] == code)

    def starting_with(self, start: str, most: int | None = None) -> list[CodeEntry]:
        if not self.is_shipped:
            return super().starting_with(start, most)
        in_table = procedures.procedures_in_table(start[:TABLE_LENGTH])
        table = self.entries([start]) if len(start) == TABLE_LENGTH else []
        below = self._valid_entries(procedure for code, procedure in in_table.items() if code.startswith(start))
        return [*table, *below][:most]

    def _valid_entries(self, candidates: Iterable[DatedProcedure]) -> list[CodeEntry]:
        """Return entries for those of these shipped codes and headings that are valid on the day."""
        day = nearest_shipped_day(self.day)
        return [self._shipped_entry(procedure) for procedure in candidates if procedure.is_valid_on(day)]

    def _shipped_entry(self, procedure: DatedProcedure) -> CodeEntry:
        code = procedure.code
        is_billable = len(code) > TABLE_LENGTH
        parent = code[:TABLE_LENGTH] if is_billable else code[:-1]
        category = code[:TABLE_LENGTH] if len(code) >= TABLE_LENGTH else ""
        return CodeEntry(self.system, code, procedure.title, parent, category, is_billable)
