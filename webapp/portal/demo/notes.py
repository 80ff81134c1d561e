"""Invented patients and their notes, the same on every run."""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from ml.corpus.notes import NoteRecord

MARK = "[Invented note. This patient does not exist.]"
_PARTS = tomllib.loads(Path(__file__).with_name("problems.toml").read_text(encoding="utf-8"))
_LASTING = [problem for problem in _PARTS["problem"] if "share" in problem]
_PASSING = [problem for problem in _PARTS["problem"] if "share" not in problem]
_FILLER = _PARTS["filler"]
_PRONOUNS = {"F": {"he": "she", "his": "her", "him": "her"}, "M": {"he": "he", "his": "his", "him": "him"}}

Problem = dict[str, Any]


@dataclass(frozen=True)
class Visit:
    notes: list[NoteRecord]
    codes: list[str]  # what is true of the visit
    is_coded: bool  # whether coders have reached it


def invent_visits(patients: int, seed: int = 0) -> list[Visit]:
    rng = random.Random(seed)
    return [visit for number in range(patients) for visit in _Patient(f"DEMO-{1001 + number}", rng).visits()]


class _Patient:
    def __init__(self, identifier: str, rng: random.Random) -> None:
        self.identifier, self.rng = identifier, rng
        self.sex, self.age = rng.choice("FM"), rng.randint(44, 89)
        drawn = [problem for problem in _LASTING if rng.random() < problem["share"]]
        self.heart_failure = [problem for problem in drawn if problem.get("heart_failure")][:1]
        self.problems = self.heart_failure + [problem for problem in drawn if not problem.get("heart_failure")][:3]
        self.family, self.social = self.pick(_FILLER["family"]), self.pick(_FILLER["social"])

    def visits(self) -> Iterator[Visit]:
        day = date(2026, 4, 1) + timedelta(self.rng.randrange(60))
        count = self.rng.choice([1, 2, 2, 3])
        for number in range(1, count + 1):
            pressing = [problem for problem in self.problems if problem.get("always_main")]
            main = self.rng.choice(pressing or [*self.heart_failure * 5, *self.problems, self.rng.choice(_PASSING)])
            problems = [main, *(problem for problem in self.problems if problem is not main)]
            if main.get("admits") and self.rng.random() < 0.7:
                texts = [self.history("ADMISSION NOTE", problems), self.discharge(problems)]
            else:
                texts = [self.history("CLINIC NOTE", problems)]
            encounter = f"{self.identifier}-V{number}"
            notes = [
                NoteRecord(
                    f"{encounter}-N{index + 1}",
                    self.identifier,
                    encounter,
                    text,
                    day + timedelta(4 * index),
                    self.age,
                    self.sex,
                    main["service"],
                    died=False,
                )
                for index, text in enumerate(texts)
            ]
            yield Visit(notes, self.codes(problems), is_coded=number < count or self.rng.random() < 0.55)
            day += timedelta(self.rng.randint(14, 55))

    def codes(self, problems: list[Problem]) -> list[str]:
        """With heart failure, hypertension is coded as hypertensive heart disease."""
        return ["I11.0" if p["code"] == "I10" and self.heart_failure else p["code"] for p in problems]

    def history(self, title: str, problems: list[Problem]) -> str:
        main, rng = problems[0], self.rng
        person = f"{self.age}-year-old {'woman' if self.sex == 'F' else 'man'}"
        denials = self.pick(_FILLER["denials"], 2)
        if not self.heart_failure and rng.random() < 0.1:
            denials += " " + self.pick(_FILLER["no_heart_failure"])
        past = [_sentence(self.pick(problem["names"])) for problem in problems[1:]]
        medicines = [rng.choice(problem["medicines"]) for problem in problems if problem["medicines"]]
        vitals = self.fill("Blood pressure {112-158}/{64-92}, pulse {62-104}.")
        return _note(
            title,
            ("CHIEF COMPLAINT", _sentence(self.pick(main["complaints"]))),
            ("HISTORY OF PRESENT ILLNESS", f"This is a {person}. {self.pick(main['story'], 3)}"),
            ("PAST MEDICAL HISTORY", " ".join(past) or "Nothing else of note."),
            ("MEDICATIONS", _sentence("; ".join(medicines) or "none")),
            ("FAMILY HISTORY", self.family if rng.random() < 0.7 else ""),
            ("SOCIAL HISTORY", self.social if rng.random() < 0.5 else ""),
            ("REVIEW OF SYSTEMS", denials),
            ("EXAMINATION", f"{vitals} {self.pick(main['exam'], 2)}"),
            ("RESULTS", self.pick(main["results"], 2)),
            ("ASSESSMENT AND PLAN", self.numbered(problems, plans=True)),
        )

    def discharge(self, problems: list[Problem]) -> str:
        main = problems[0]
        admitted = f"Admitted with {self.pick(main['complaints']).lower()}."
        return _note(
            "DISCHARGE SUMMARY",
            ("DISCHARGE DIAGNOSES", self.numbered(problems, plans=False)),
            (
                "HOSPITAL COURSE",
                f"{admitted} {self.pick(main['results'], 2)} {self.pick(_FILLER['courses'])}",
            ),
            ("FOLLOW-UP", self.fill(f"{main['service']} clinic in {{2-4}} weeks.")),
        )

    def numbered(self, problems: list[Problem], *, plans: bool) -> str:
        lines = [_sentence(self.pick(problem["names"])) for problem in problems]
        if plans:
            stable = ["Stable.", "No change.", "Continue the same treatment."]
            advice = [self.pick(problems[0]["plans"]), *(self.pick(stable) for _ in problems[1:])]
            lines = [f"{line} {plan}" for line, plan in zip(lines, advice, strict=True)]
        return "".join(f"\n{number}. {line}" for number, line in enumerate(lines, 1))

    def pick(self, sentences: list[str], count: int = 1) -> str:
        chosen = sorted(self.rng.sample(range(len(sentences)), min(count, len(sentences))))
        return self.fill(" ".join(sentences[index] for index in chosen))

    def fill(self, text: str) -> str:
        text = re.sub(r"\{(\d+)-(\d+)\}", lambda found: str(self.rng.randint(int(found[1]), int(found[2]))), text)
        pronouns = _PRONOUNS[self.sex]
        return text.format(**pronouns, **{name.title(): word.title() for name, word in pronouns.items()})


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _note(title: str, *sections: tuple[str, str]) -> str:
    written = [f"{heading}: {body}".replace(": \n", ":\n") for heading, body in sections if body]
    return "\n\n".join([f"{title}\n{MARK}", *written])
