"""The checks that follow the conventions which the suggestions follow, such as I11.0 in place of I10 with I50.9.

`ml.coder.guidelines.assigned` has the rules. A correction is what one of them would change, and this turns it into a
finding with a fix, which is a button that puts it right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.utils.text import get_text_list

from coding.checks.findings import ERROR, WARNING, CheckFinding, CodesToCheck
from coding.checks.fixes import AdditionFix, ChooseAnotherFix, Fix, RemovalFix, SearchFix, SwapFix
from ml.coder.guidelines.assigned import Certainty, Correction, find_corrections, find_integral_symptoms
from ml.terminology.codes import ICD10CM, Code
from webapp.catalogue.code_set import CodeEntry

_RULE = "combination"


def check_combinations(to_check: CodesToCheck) -> Iterator[CheckFinding]:
    """Yield a finding for each group of diagnoses that the conventions would code in another way."""
    for correction in find_corrections(_billable_diagnoses(to_check)):
        if not correction.gives:
            yield _report_needless(correction)
        # The conventions are today's, and an earlier release may lack their code.
        elif entry := to_check.releases[ICD10CM].entry(correction.gives):
            yield _report_combination(correction, entry)


def check_symptoms(to_check: CodesToCheck) -> Iterator[CheckFinding]:
    """Warn of each symptom that is a routine part of another diagnosis."""
    for symptom, diagnosis in find_integral_symptoms(_billable_diagnoses(to_check)):
        message = f"{symptom} is a routine part of {diagnosis}, so it is coded only if it has another cause (I.B.5)."
        codes = _as_codes([symptom, diagnosis])
        yield CheckFinding("symptom", WARNING, codes, message, [RemovalFix(codes[0])])


def without_repeated_exclusions(findings: Sequence[CheckFinding]) -> list[CheckFinding]:
    """Where Excludes1 parts two codes that also have a combination, keep one finding: the error, with the better fix.

    K80.20 and K81.0 exclude each other, and the cure is not to remove either but to use K80.00.
    """
    kept = list(findings)
    for exclusion in (finding for finding in findings if finding.rule == "excludes1"):
        for other in findings:
            if other.rule in (_RULE, "symptom") and other.severity == WARNING and {*other.codes} == {*exclusion.codes}:
                fixes = [*other.fixes, *(fix for fix in exclusion.fixes if fix not in other.fixes)]
                kept[kept.index(exclusion)] = replace(exclusion, fixes=fixes)
                kept.remove(other)
                break
    return kept


def _billable_diagnoses(to_check: CodesToCheck) -> list[str]:
    return [entry.code for entry in to_check.entries if entry.system == ICD10CM and entry.is_billable]


def _report_needless(correction: Correction) -> CheckFinding:
    """Return the finding for codes that one of the others makes wrong or needless."""
    staying = [code for code in correction.about if code not in correction.removes]
    beside = f" beside {_in_words(staying)}" if staying else ""
    message = f"{_in_words(correction.removes)} should not be coded{beside}: {correction.rule}."
    return _finding(correction, message, [RemovalFix(code) for code in _as_codes(correction.removes)])


def _report_combination(correction: Correction, combined: CodeEntry) -> CheckFinding:
    """Return the finding for conditions that take one code together."""
    message = f"{_in_words(correction.about)} call for {combined.code}: {correction.rule}."
    if correction.certainty == Certainty.PRESUMED:
        message += " Override this only if the provider says that they are unrelated."
    removed = _as_codes(correction.removes)
    fix: Fix
    if not combined.is_billable:
        label = f"Choose from {combined.code}"
        fix = ChooseAnotherFix(label, removed[0], combined.code) if removed else SearchFix(label, combined.code)
    elif removed:
        fix = SwapFix(f"Use {combined.code}", removed, replacement=combined.key)
    else:
        fix = AdditionFix(combined.key)
    return _finding(correction, message, [fix])


def _finding(correction: Correction, message: str, fixes: Sequence[Fix]) -> CheckFinding:
    severity = WARNING if correction.certainty == Certainty.LIKELY else ERROR
    may_override = correction.certainty == Certainty.PRESUMED
    return CheckFinding(_RULE, severity, _as_codes(correction.about), message, fixes, may_override)


def _as_codes(diagnoses: Sequence[str]) -> list[Code]:
    return [Code(ICD10CM, code) for code in diagnoses]


def _in_words(codes: Sequence[str]) -> str:
    return str(get_text_list([*codes], "and"))
