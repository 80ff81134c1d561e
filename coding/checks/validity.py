"""The check that each code is in the release, and is billable: that is, has all the characters that it needs.

A release is one code set for one fiscal year, which starts on October 1 and may have an update on April 1. The checks
use the one for the encounter's date, or else the nearest that is loaded. A fix is a button that puts the fault right.
"""

from collections.abc import Iterator, Sequence
from datetime import date

from coding.checks.dates import codes_of_sets_not_in_force
from coding.checks.findings import ERROR, CheckFinding, CodesToCheck
from coding.checks.fixes import ChooseAnotherFix, Fix, RemovalFix, SwapFix
from ml.codebook import shipped
from ml.terminology.codes import ICD10CM, Code, normalise
from ml.terminology.concepts import category_by_spelling
from webapp.catalogue.code_set import CodeEntry, Release

_SIX_CHARACTERS = len("S72.001")
_SEVEN_CHARACTERS = len("S72.001A")
_SHORTEST_CATEGORY = 2  # ICD-9-CM's procedures have these
_FIRST_YEAR_WITH_AN_APRIL_UPDATE = 2020


def check_validity(to_check: CodesToCheck) -> Iterator[CheckFinding]:
    """Yield an error for each code that the release lacks, or that needs more characters."""
    entries = {entry.key: entry for entry in to_check.entries}
    out_of_force = codes_of_sets_not_in_force(to_check)
    for code in to_check.codes:
        release = to_check.releases[code.system]
        # A code of a set that was not in force gets its error from another check.
        if code in out_of_force:
            continue
        if code not in entries:
            yield _report_absent(release, code)
        elif not entries[code].is_billable:
            yield _report_incomplete(code, release.children(code.code))


def _report_incomplete(code: Code, codes_below: Sequence[CodeEntry]) -> CheckFinding:
    """Return the error for a code that needs more characters. `codes_below` are the longer codes under it."""
    example = f", as in {codes_below[0].code}" if codes_below else ""
    lacks_only_the_seventh = bool(codes_below) and all(len(entry.code) == _SEVEN_CHARACTERS for entry in codes_below)
    if code.system == ICD10CM and lacks_only_the_seventh:
        padding = ", after X as a placeholder" if len(code.code) < _SIX_CHARACTERS else ""
        message = f"{code.code} needs a seventh character{padding}{example}."
        fix = _swap_or_choose(code, codes_below, "Choose the seventh character")
        return CheckFinding("seventh_character", ERROR, [code], message, [fix])
    message = f"{code.code} is not billable. It needs more characters{example}."
    fix = _swap_or_choose(code, codes_below, "Choose a more specific code")
    return CheckFinding("not_billable", ERROR, [code], message, [fix])


def _swap_or_choose(code: Code, options: Sequence[CodeEntry], label_for_choosing: str) -> Fix:
    """Offer a swap if there is just one right code, and otherwise the list to choose from."""
    if len(options) == 1:
        return SwapFix(f"Use {options[0].code}", [code], replacement=options[0].key)
    return ChooseAnotherFix(label_for_choosing, code)


def _report_absent(release: Release, code: Code) -> CheckFinding:
    """Return the error for a code that the release lacks: it misses an X, or is the start of others, or is unknown."""
    padded = release.entries(_with_placeholders(code.code)) if code.system == ICD10CM else []
    if padded:
        meant = padded[0]
        message = f"{code.code} lacks the X that holds a place before its last characters. Write {meant.code}."
        fix = SwapFix(f"Use {meant.code}", [code], replacement=meant.key)
        return CheckFinding("seventh_character", ERROR, [code], message, [fix])
    # ICD-10-PCS and ICD-9-CM's list of titles have only complete codes, so an absent code may be the start of some.
    # Those are looked for only if the code is long enough to have a category (the I50 of I50.22).
    has_a_whole_category = len(category_by_spelling(code)) >= _SHORTEST_CATEGORY
    codes_below = release.starting_with(code.code) if has_a_whole_category else []
    if codes_below:
        return _report_incomplete(code, codes_below)
    return _report_unknown(release, code)


def _report_unknown(release: Release, code: Code) -> CheckFinding:
    """Return the error for an unknown code. A coder may override it if the right release may not be loaded."""
    message = f"{code.code} is not in {release.name}."
    if not release.is_loaded:
        message = f"{code.code} cannot be checked, as no {release.label} release is loaded."
    elif not release.covers_the_day:
        message += " That release was not in force on this date, so the code may still be right."
    elif _lacks_april_update(release):
        message += " That year's April update is not loaded, so the code may still be right."
    fixes: list[Fix] = [ChooseAnotherFix("Choose another code", code), RemovalFix(code)]
    may_be_right = not release.covers_the_day or _lacks_april_update(release)
    return CheckFinding("unknown", ERROR, [code], message, fixes, may_override=may_be_right)


def _lacks_april_update(release: Release) -> bool:
    """Say whether the release's day is on or after an April 1 that its list of codes is older than."""
    # This is the file that lists the release's codes, and `starts` is the day that it came into force.
    source = release.source
    if not (source and source.starts and release.day):
        return False
    if source.fiscal_year < _FIRST_YEAR_WITH_AN_APRIL_UPDATE:
        return False
    # The list that comes with Chartsift has the April updates of all its years but the newest.
    if release.is_shipped and source.fiscal_year < shipped.LAST_DAY.year:
        return False
    april_first = date(source.fiscal_year, 4, 1)
    return source.starts < april_first <= release.day


def _with_placeholders(code: str) -> list[str]:
    """Return the seven-character codes that this would be with a run of Xs put in, such as W19.XXXA for W19.A.

    The Xs may go anywhere after the category's three characters. The code whose Xs stand furthest right comes first.
    """
    characters = code.replace(".", "")
    missing = 7 - len(characters)
    if missing <= 0:
        return []
    # Only a letter is surely a seventh character: M10.0 is no slip for M10.XXX0.
    if missing > 1 and not characters[-1:].isalpha():
        return []
    places = reversed(range(3, len(characters)))
    return [normalise(ICD10CM, characters[:place] + "X" * missing + characters[place:]).code for place in places]
