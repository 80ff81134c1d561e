"""The checks on sides: a code that does not say right or left, and a right and a left that have one code for both.

The release has no field for sides, so they are read from the titles of neighboring codes. A seventh character, such
as the A of S72.001A, adds words of its own to a title. So codes are compared by their base, which is usually the
code without that character.

The release is the year's edition of ICD-10-CM, and an entry is one of its codes with its title. Siblings have the same
parent, as M17.10 and M17.11 do. A billable code has all the characters that it needs.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from string import digits

from coding.checks.findings import WARNING, CheckFinding, CodesToCheck
from coding.checks.fixes import ChooseAnotherFix, Fix, SwapFix
from ml.terminology.codes import ICD10CM
from ml.text.tokens import singular, words
from webapp.catalogue.code_set import CodeEntry, Release

_SIDE = re.compile(r"\b(?:right|left|bilateral)\b", re.IGNORECASE)
_RIGHT_AND_LEFT = {("right",), ("left",)}
# These say nothing of the condition or its site.
_IGNORED_WORDS = {"right", "left", "bilateral", "unilateral", "unspecified", "side", "of", "the", "in"}
_MOST_WORDS_LEFT_OUT = 2
_CATEGORY_LENGTH = len("S72")
_SIX_CHARACTERS = len("S72.001")
_SEVEN_CHARACTERS = len("S72.001A")


def check_sides(to_check: CodesToCheck) -> Iterator[CheckFinding]:
    """Warn of each ICD-10-CM code that could give a side and does not, and of each pair that could be one code."""
    release = to_check.releases[ICD10CM]
    # A code that needs more characters gets its own error from another check.
    entries = [entry for entry in to_check.entries if entry.system == ICD10CM and entry.is_billable]
    bases = {entry.code: _base_of(release, entry) for entry in entries}
    yield from _check_for_missing_sides(release, entries, bases)
    yield from _check_for_pairs(release, entries, bases)


def _check_for_missing_sides(
    release: Release, entries: Sequence[CodeEntry], bases: Mapping[str, CodeEntry]
) -> Iterator[CheckFinding]:
    """Warn of each unspecified code that has siblings for the right and the left. `bases` has each code's base.

    M17.10 is of an "unspecified knee", and M17.11 and M17.12 are of the right and the left. Each side is offered as a
    swap.
    """
    unspecified = [entry for entry in entries if _may_lack_a_side(bases[entry.code])]
    # A sibling differs only in its last digit. One query reads those of all the codes.
    sibling_codes = {bases[entry.code].code[:-1] + digit for entry in unspecified for digit in digits}
    siblings = release.entries(sorted(sibling_codes))
    for entry in unspecified:
        with_sides = [sibling for sibling in siblings if _adds_only_a_side(sibling, bases[entry.code])]
        if not _RIGHT_AND_LEFT.issubset(map(_sides_in, with_sides)):
            continue
        fixes: list[Fix] = [ChooseAnotherFix(label="Choose", code=entry.key)]
        for choice in release.entries(_with_seventh_character_of(entry, sibling) for sibling in with_sides):
            side = _sides_in(choice)[0]
            fixes.append(SwapFix(f"{side.capitalize()}: {choice.code}", [entry.key], replacement=choice.key))
        message = f"{entry.code} does not say which side. Code the side if the record gives it."
        yield CheckFinding("laterality", WARNING, [entry.key], message, fixes)


def _check_for_pairs(
    release: Release, entries: Sequence[CodeEntry], bases: Mapping[str, CodeEntry]
) -> Iterator[CheckFinding]:
    """Warn of each right and left of one condition that has a bilateral code. `bases` has each code's base.

    M17.11 and M17.12, the right and the left knee, should be M17.0.
    """
    with_sides = [entry for entry in entries if _sides_in(bases[entry.code])]
    for one, other in combinations(with_sides, 2):
        base = bases[one.code]
        if not _are_right_and_left(base, bases[other.code]):
            continue
        # Eyes at different stages of glaucoma are coded apart, and the stage is their seventh character.
        # A code is its own base where that character is its side, and then the two may differ in it.
        is_its_own_base = base is one
        if not is_its_own_base and _seventh_character(one) != _seventh_character(other):
            continue
        bilateral_base = _find_bilateral(base, release.starting_with(base.category))
        bilateral = release.entry(_with_seventh_character_of(one, bilateral_base)) if bilateral_base else None
        if bilateral:
            codes = [one.key, other.key]
            message = f"{one.code} and {other.code} are the two sides of {bilateral.code}, {bilateral.title}."
            fix = SwapFix(f"Use {bilateral.code}", codes, replacement=bilateral.key)
            yield CheckFinding("laterality", WARNING, codes, message, [fix])


def _base_of(release: Release, entry: CodeEntry) -> CodeEntry:
    """Return the code above a seventh character, or the code itself if it has none or that character is its side.

    The base of S72.001A is S72.001. E11.3211 is its own, as only its seventh character says "right eye".
    """
    parent = release.entry(entry.parent) if _seventh_character(entry) else None
    if not parent:
        return entry
    is_seventh_the_side = _has_a_place_for_a_side(entry) and not _has_a_place_for_a_side(parent)
    return entry if is_seventh_the_side else parent


def _has_a_place_for_a_side(entry: CodeEntry) -> bool:
    """Say whether the title names a side, or says that the eye is unspecified."""
    return bool(_sides_in(entry)) or entry.title.endswith("unspecified eye")


def _may_lack_a_side(entry: CodeEntry) -> bool:
    """Say whether the title has "unspecified" and no side. A bare category, such as S72, does not count."""
    return len(entry.code) > _CATEGORY_LENGTH and "unspecified" in entry.title.lower() and not _sides_in(entry)


def _adds_only_a_side(sibling: CodeEntry, base: CodeEntry) -> bool:
    """Say whether the sibling is the same condition as the base, with a side."""
    return (
        sibling.parent == base.parent
        and bool(_sides_in(sibling))
        and _condition_words(sibling) == _condition_words(base)
    )


def _are_right_and_left(one: CodeEntry, other: CodeEntry) -> bool:
    return {_sides_in(one), _sides_in(other)} == _RIGHT_AND_LEFT and _condition_words(one) == _condition_words(other)


def _find_bilateral(one_side: CodeEntry, same_category: Sequence[CodeEntry]) -> CodeEntry | None:
    """Return the code in the category that is the same condition on both sides, if there is one.

    `same_category` is every code that shares the first three characters of `one_side`. A sibling is tried first. Its
    title may leave out the organ, as "myopia, bilateral" does, but may add no word. Any other code must have just the
    same words, as M17.0 has for M17.11.
    """
    wanted = _condition_words(one_side)
    has_seventh = bool(_seventh_character(one_side))
    bilaterals = [
        entry
        for entry in same_category
        if _sides_in(entry) == ("bilateral",) and bool(_seventh_character(entry)) == has_seventh
    ]
    close_siblings = [
        entry
        for entry in bilaterals
        if entry.parent == one_side.parent
        and _condition_words(entry) <= wanted
        and len(wanted - _condition_words(entry)) <= _MOST_WORDS_LEFT_OUT
    ]
    if close_siblings:
        return min(close_siblings, key=lambda entry: len(wanted - _condition_words(entry)))
    return next((entry for entry in bilaterals if _condition_words(entry) == wanted), None)


def _sides_in(entry: CodeEntry) -> tuple[str, ...]:
    """Return the sides that the title names, each once: "right", "left" or "bilateral"."""
    return tuple(dict.fromkeys(side.lower() for side in _SIDE.findall(entry.title)))


def _condition_words(entry: CodeEntry) -> set[str]:
    """Return the title's words, in the singular, without those for its side."""
    # `singular` leaves a short word such as "legs" alone, so any last s is removed too. The lone "s" that is skipped
    # comes from titles such as "ligament(s)".
    return {singular(word).removesuffix("s") for word in words(entry.title) if word != "s"} - _IGNORED_WORDS


def _seventh_character(entry: CodeEntry) -> str:
    """Return the code's seventh character, or "" if it has none."""
    return entry.code[_SIX_CHARACTERS:]


def _with_seventh_character_of(assigned: CodeEntry, base: CodeEntry) -> str:
    """Return the base's code. If only `assigned` has a seventh character, pad the base with X and give it that.

    With S05.00XA as `assigned`, the base S05.01 gives S05.01XA.
    """
    if len(assigned.code) == _SEVEN_CHARACTERS and len(base.code) < _SEVEN_CHARACTERS:
        return base.code.ljust(_SIX_CHARACTERS, "X") + _seventh_character(assigned)
    return base.code
