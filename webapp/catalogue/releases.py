"""All the releases that are in force on a day, and telling which of them a typed code belongs to."""

import re
from collections.abc import Collection, Iterable
from datetime import date
from functools import lru_cache

from ml.releases.parts import ReleaseFileKind
from ml.terminology.codes import (
    CPT,
    DIAGNOSES,
    HCPCS,
    ICD9CM,
    ICD9PROC,
    ICD10CM,
    ICD10PCS,
    PROCEDURES,
    Code,
    cpt_or_hcpcs,
    normalise,
    possible_systems,
    standard_system,
)
from webapp.catalogue.code_set import CodeEntry, Release
from webapp.catalogue.models import Concept, FileIdentity
from webapp.catalogue.procedure_release import ProcedureRelease
from webapp.catalogue.queries import loaded_files, unstored_files

ICD10_FROM = date(2015, 10, 1)
_HOW_TO_ADD = "An administrator can add releases under Administration, then Terminology."
_ICD9_PROCEDURE = re.compile(r"\d\d\.\d\d?")  # such as 47.01


@lru_cache(maxsize=16)
def _weights_in_file(file: FileIdentity) -> dict[str, float]:
    rows = Concept.objects.filter(file=file.pk).values_list("code", "title")
    return {drg: float(weight) for drg, weight in rows}


class Releases:
    """Every code set on one day, by its system's name. With no day, each has its newest release."""

    def __init__(self, day: date | None) -> None:
        self.day = day
        self._files = [*loaded_files(), *unstored_files()]
        self._releases: dict[str, Release] = {}

    def __getitem__(self, system: str) -> Release:
        if system not in self._releases:
            release_class = ProcedureRelease if system == ICD10PCS else Release
            self._releases[system] = release_class(system, self._files, self.day)
        return self._releases[system]

    def entry(self, code: Code) -> CodeEntry | None:
        """Return the code's entry, or None if its release lacks it on this day."""
        return self[code.system].entry(code.code)

    def preload_lineages(self, codes: Collection[Code]) -> None:
        """Cache these codes and their ancestors, so that asking for each in turn needs no more queries."""
        for system in {code.system for code in codes}:
            self[system].preload_lineages(code.code for code in codes if code.system == system)

    def notice(self, systems: Iterable[str]) -> str:
        """Tell a coder which of these code sets lack the right release, and how to add it. Return "" if none does."""
        warnings = [self[system].warning for system in sorted(set(systems))]
        warnings = [warning for warning in warnings if warning]
        return " ".join([*warnings, _HOW_TO_ADD]) if warnings else ""

    def code_for(self, written: str) -> Code:
        """Read a code that was typed without its system.

        Its spelling tells the system. Where that fits both ICD-9 and ICD-10, as with V10.0, the day decides.
        """
        if service := self._as_cpt_or_hcpcs(written):
            return service
        diagnosis_system = self.diagnoses.system
        systems = possible_systems(written)
        # `possible_systems` does not know ICD-9-CM's procedures.
        if not systems and self[ICD9PROC].is_loaded and _ICD9_PROCEDURE.fullmatch(written.strip()):
            systems = [ICD9PROC]
        # What is spelled as no known code is taken for a diagnosis.
        diagnoses_first = sorted(systems or [diagnosis_system], key=lambda system: system != diagnosis_system)
        options = [normalise(system, written) for system in diagnoses_first]
        # A code that ICD-10-PCS really has wins: X2A5312 is a procedure, though a diagnosis could be spelled so.
        return next((code for code in options if code.system == ICD10PCS and self.entry(code)), options[0])

    def _as_cpt_or_hcpcs(self, written: str) -> Code | None:
        """Return the code as one of CPT or HCPCS, unless it is not shaped so, or is likelier to be a diagnosis.

        Without its dot, ICD-9-CM's 428.22 has the shape of CPT, and ICD-10-CM's I50.22 has that of HCPCS.
        """
        shape = cpt_or_hcpcs(written)
        if not shape:
            return None
        diagnosis_systems = possible_systems(written)
        if self.diagnoses.system in diagnosis_systems and self.entry(normalise(self.diagnoses.system, written)):
            return None
        # A site's table of either code set may hold the other's codes too.
        candidates = (normalise(system, written) for system in (shape, CPT, HCPCS))
        if held := next(filter(self.entry, candidates), None):
            return held
        is_before_icd10 = self.day is not None and self.day < ICD10_FROM
        may_be_icd9 = ICD9CM in diagnosis_systems and (is_before_icd10 or self.entry(normalise(ICD9CM, written)))
        return normalise(CPT, written) if shape == CPT and not may_be_icd9 else None

    @property
    def diagnoses(self) -> Release:
        """Return the day's diagnosis codes: ICD-10-CM, or before that began, ICD-9-CM if the site has loaded it."""
        is_before_icd10 = self.day is not None and self.day < ICD10_FROM
        return self[ICD9CM if is_before_icd10 and self[ICD9CM].is_loaded else ICD10CM]

    @property
    def procedures(self) -> Release:
        """Return the procedure codes that go with the day's diagnosis codes."""
        return self[ICD9PROC if self.diagnoses.system == ICD9CM else ICD10PCS]

    @property
    def others(self) -> list[Release]:
        """Return the code sets other than ICD's that the site has added, such as CPT."""
        files = [file for file in self._files if file.kind != ReleaseFileKind.DRG_WEIGHTS]
        systems = {standard_system(file.system) for file in files} - {*DIAGNOSES, *PROCEDURES}
        return [self[system] for system in sorted(systems)]

    @property
    def drg_weights(self) -> dict[int, dict[str, float]]:
        """Return the weights of MS-DRGs that the site has loaded, for every fiscal year and not just the day's.

        Of two tables for one year, the one that was loaded later counts, since CMS issues corrections.
        """
        tables = [file for file in self._files if file.kind == ReleaseFileKind.DRG_WEIGHTS]
        latest_by_year = {file.fiscal_year: file for file in sorted(tables, key=lambda file: file.pk)}
        return {year: _weights_in_file(file.identity) for year, file in latest_by_year.items()}
