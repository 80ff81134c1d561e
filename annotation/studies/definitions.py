from typing import NamedTuple

from ml.screening.conditions import HEART_FAILURE_CODES, HEART_FAILURE_TERMS


class Definition(NamedTuple):
    condition: str
    terms: list[str]
    codes: list[str]
    instructions: str


def standard_instructions(condition: str) -> str:
    return (
        f"Does this note support including the patient as having {condition} at the time it was written? "
        "Judge from this note alone."
    )


HEART_FAILURE = Definition(
    "Heart failure", HEART_FAILURE_TERMS, HEART_FAILURE_CODES, standard_instructions("heart failure")
)
