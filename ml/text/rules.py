"""Rule files: groups of phrases, each under a name in square brackets. `context.txt` and `sections.txt` are ours."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntFlag
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ml.errors import InputError
from ml.text.phrases import SequenceFinder
from ml.text.tokens import singular, words

MAX_RULES_LENGTH, MAX_FILLERS = 50_000, 50


class Context(IntFlag):
    NEGATED = 1
    FAMILY = 2
    HYPOTHETICAL = 4
    HISTORICAL = 8


NAMES = {str(context.name).lower(): context for context in Context}
_GROUP = re.compile(
    rf"(?P<context>{'|'.join(NAMES)}): (?P<role>before|after|ends|ends after a comma|sections)"
    r"|section: \w.*|ends all|ignore|fillers|subheadings|short sections"
)
_FIELDS = {"before": "forward", "after": "backward", "ends after a comma": "ends_after_comma"}
_DENIALS = {"no", "not", "cannot", "t", "without"}


class Cue(NamedTuple):
    """The contexts that a phrase gives to the words that follow it and that precede it, and those that it ends."""

    forward: int = 0
    backward: int = 0
    ends: int = 0
    ends_after_comma: int = 0


class Rules:
    def __init__(self, groups: dict[str, list[str]]) -> None:
        cues: dict[str, Cue] = defaultdict(Cue)
        self.headings: dict[str, str] = {}
        self.section_contexts: dict[str, int] = defaultdict(int)
        for name, phrases in groups.items():
            kind, _, role = name.partition(": ")
            for phrase in phrases:
                if kind == "section":
                    self.headings[phrase] = role
                elif role == "sections":
                    self.section_contexts[phrase] |= int(NAMES[kind])
                elif role or name == "ends all":
                    field = _FIELDS.get(role, "ends")
                    contexts = getattr(cues[phrase], field) | int(NAMES.get(kind, ~Context(0)))
                    cues[phrase] = cues[phrase]._replace(**{field: contexts})
        cues |= dict.fromkeys(groups.get("ignore", []), Cue())
        cues = dict(_with_fillers(cues, groups.get("fillers", []))) | cues
        self.cues = list(cues.values())
        self.cue_finder = SequenceFinder([list(map(singular, phrase.split())) for phrase in cues])
        self.sections = list(dict.fromkeys(self.headings.values()))
        self.subheadings = set(groups.get("subheadings", []))
        self.short_sections = set(groups.get("short sections", []))


def _with_fillers(cues: dict[str, Cue], fillers: list[str]) -> Iterator[tuple[str, Cue]]:
    """Or "not entirely ruled out" would be read as "ruled out"."""
    for phrase, cue in cues.items():
        parts = phrase.split()
        for place in range(1, len(parts)):
            if _DENIALS.intersection(parts[:place]):
                yield from ((" ".join([*parts[:place], filler, *parts[place:]]), cue) for filler in fillers)


@lru_cache(maxsize=1)
def built_in_text() -> str:
    return "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("context.txt", "sections.txt"))


@lru_cache(maxsize=32)
def rules_with(more: str = "") -> Rules:
    """Our rules, and a site's own."""
    groups = _parse(built_in_text())
    for name, phrases in _parse(more).items():
        # A later section takes a heading from an earlier one.
        groups[name] = groups.pop(name, []) + phrases
    if len(groups["fillers"]) > MAX_FILLERS:
        raise InputError(f"There can be {MAX_FILLERS} fillers, the built-in ones included.")
    rules = Rules(groups)
    if unknown := (rules.section_contexts.keys() | rules.short_sections) - set(rules.sections):
        raise InputError(f"“{min(unknown)}” is not a section. Give its headings under [section: {min(unknown)}].")
    return rules


def plain(phrase: str) -> str:
    return " ".join(words(phrase.lower().replace("&", " and ")))


def _parse(text: str) -> dict[str, list[str]]:
    if len(text) > MAX_RULES_LENGTH:
        raise InputError(f"Rules can have {MAX_RULES_LENGTH:,} characters.")
    groups: dict[str, list[str]] = defaultdict(list)
    name = ""
    for number, written in enumerate(text.splitlines(), 1):
        line = written.partition("#")[0].strip().strip('"')
        if line.startswith("["):
            group, _, line = line[1:].partition("]")
            name = ": ".join(map(plain, group.split(":")))
            if not _GROUP.fullmatch(name):
                raise InputError(f"Line {number}: [{group}] is not a kind of rule. One is [negated: before].")
        if phrases := [phrase for phrase in map(plain, re.split(r"[,;\t]", line)) if phrase]:
            if not name:
                raise InputError(f"Line {number}: above it, say which kind of rule it is, as in [negated: before].")
            groups[name] += phrases
    return groups
