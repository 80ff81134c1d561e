"""Rule files: groups of phrases, each under a name in square brackets. `context.txt` and `sections.txt` are ours."""

import re
from collections import defaultdict
from enum import IntFlag
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ml.errors import InputError
from ml.text.phrases import SequenceFinder
from ml.text.tokens import singular, words

MAX_RULES_LENGTH = 100_000


class Context(IntFlag):
    NEGATED = 1
    FAMILY = 2
    HYPOTHETICAL = 4
    HISTORICAL = 8


NAMES = {str(context.name).lower(): context for context in Context}
_GROUP = re.compile(
    rf"(?P<context>{'|'.join(NAMES)}): (?P<role>before|after|ends|sections)"
    r"|section: \w.*|ends all|ignore|subheadings|short sections"
)


class Cue(NamedTuple):
    """The contexts that a phrase gives to the words that follow it and that precede it, and those that it ends."""

    forward: int = 0
    backward: int = 0
    ends: int = 0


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
                    field = {"before": "forward", "after": "backward"}.get(role, "ends")
                    contexts = getattr(cues[phrase], field) | int(NAMES.get(kind, ~Context(0)))
                    cues[phrase] = cues[phrase]._replace(**{field: contexts})
        cues |= dict.fromkeys(groups.get("ignore", []), Cue())
        self.cues = list(cues.values())
        self.cue_finder = SequenceFinder([list(map(singular, phrase.split())) for phrase in cues])
        self.sections = list(dict.fromkeys(self.headings.values()))
        self.subheadings = set(groups.get("subheadings", []))
        self.short_sections = set(groups.get("short sections", []))


@lru_cache(maxsize=1)
def built_in_text() -> str:
    return "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("context.txt", "sections.txt"))


@lru_cache(maxsize=32)
def rules_with(more: str = "") -> Rules:
    """Our rules, and a site's own."""
    groups = _parse(built_in_text())
    for name, phrases in _parse(more).items():
        groups[name] = groups.pop(name, []) + phrases if name.startswith("section:") else groups[name] + phrases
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
