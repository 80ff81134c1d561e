"""Setting two findings about one patient side by side.

An item is one thing that is compared: the outcome, the reason for a rejection, the onset, or a field of the study's
form. Each has a key, and a `FieldSpec` by which its answers are compared and put into words.
"""

from collections.abc import Iterable, Mapping

from annotation.screening.form import answers
from annotation.screening.form.abstraction import form_of
from annotation.screening.form.answers import Answer
from annotation.screening.form.spec import Choice, FieldKind, FieldSpec
from annotation.screening.models import Decision, Finding, SecondFinding
from annotation.screening.models.double import SETTLED_OUTCOMES
from annotation.studies.models import Study

OUTCOME = "outcome"
REJECTION_REASON = "rejection_reason"
ONSET = "onset"

Items = Mapping[str, FieldSpec]


def items_of(study: Study) -> dict[str, FieldSpec]:
    """Return what is compared in this study, by key."""
    outcomes = tuple(Choice(outcome.value, outcome.label) for outcome in SETTLED_OUTCOMES)
    return {
        OUTCOME: FieldSpec(OUTCOME, "Outcome", FieldKind.CHOICE, choices=outcomes),
        REJECTION_REASON: FieldSpec(REJECTION_REASON, "Why not a case", FieldKind.CHOICE),
        ONSET: FieldSpec(ONSET, "Onset", FieldKind.DATE),
        **form_of(study).specs,
    }


def add_missing_results(study: Study, findings: Iterable[Finding | None]) -> None:
    """Give these findings, in memory only, each computed result that the form has gained since they were saved.

    Otherwise a result that was added between two abstractions would count as a disagreement.
    """
    form = form_of(study)
    for finding in filter(None, findings):
        finding.values = form.with_missing_results(finding.values)


def answer_of(finding: Decision | SecondFinding, key: str) -> Answer:
    """Return a finding's answer to one item, which is empty or None if it has none."""
    if key == OUTCOME:
        return finding.outcome
    if key == REJECTION_REASON:
        return finding.rejection_reason
    if key == ONSET:
        return finding.onset.isoformat() if finding.onset else ""
    return finding.values.get(key)


def differences(items: Items, first: Decision, second: SecondFinding) -> list[str]:
    """Return the keys of the items that the lead has to choose between.

    A computed result follows from the other fields, and a lone rejection's reason from the outcome, so neither is one.
    """
    return [
        key
        for key, spec in items.items()
        if spec.kind != FieldKind.COMPUTED
        and (key != REJECTION_REASON or first.outcome == second.outcome)
        and not answers.are_same(spec, answer_of(first, key), answer_of(second, key))
    ]
