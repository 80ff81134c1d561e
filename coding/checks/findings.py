"""What the checks are given, and what they give back.

A release is one year's edition of a code set, such as ICD-10-CM. Its entry for a code has the title and the
instructions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from coding.checks.fixes import Fix
from ml.codebook.procedures import procedure_flags
from ml.terminology.codes import DIAGNOSES, ICD10CM, ICD10PCS, Code
from webapp.catalogue.code_set import CodeEntry
from webapp.catalogue.history import shipped_history
from webapp.catalogue.releases import Releases

# An error stops finalizing, and a warning does not.
ERROR = "error"
WARNING = "warning"
POA_RULE = "present_on_admission"
NO_DIAGNOSIS_RULE = "no_diagnosis"


@dataclass(frozen=True)
class CheckFinding:
    """A fault that a check found in some of an encounter's codes."""

    rule: str  # such as "excludes1"
    severity: str  # ERROR or WARNING
    codes: Sequence[Code]  # none if it is about the whole encounter
    message: str
    fixes: Sequence[Fix] = ()  # the ways to put it right that the coder is offered, the likeliest first
    may_override: bool = False  # whether a coder may let it stand, with a reason

    @property
    def name(self) -> str:
        """Return a name such as "excludes1,E09.9,E11.9", which stays the same however the codes are ordered."""
        return ",".join([self.rule, *sorted(code.code for code in self.codes)])


@dataclass(frozen=True)
class CodesToCheck:
    """An encounter's codes in order, with what is known of it. The first diagnosis is the principal one."""

    codes: Sequence[Code]
    releases: Releases  # those in force on the encounter's date
    age: int | None = None
    sex: str = ""
    is_inpatient: bool = True
    uncertain: Sequence[Code] = ()  # the diagnoses whose evidence is all worded as uncertain
    without_poa: Sequence[Code] = ()  # the diagnoses that lack a present-on-admission indicator
    admitted: date | None = None
    admitting_diagnosis: Code | None = None
    # At the desk the encounter has happened. Elsewhere, codes may be tried against next year's release.
    may_be_next_year: bool = True

    @cached_property
    def entries(self) -> list[CodeEntry]:
        """Return the release's entry for each of the codes that it has, in the codes' order."""
        # This reads all the codes and their ancestors at once, so that the checks need no query for each.
        self.releases.preload_lineages(self.codes)
        entries = [self.releases.entry(code) for code in self.codes]
        return [entry for entry in entries if entry]

    @property
    def diagnoses(self) -> list[Code]:
        return [code for code in self.codes if code.system in DIAGNOSES]


def code_editor_flags(code: Code) -> frozenset[str]:
    """Return a code's flags in the Medicare Code Editor, which is CMS's check of claims, such as "newborn"."""
    if code.system == ICD10PCS:
        return procedure_flags(code.code)
    return shipped_history().flags(code.code) if code.system == ICD10CM else frozenset()
