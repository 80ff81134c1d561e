"""How often the two abstractors agree, and how often each field's proposal is accepted.

A pair is a seat that has both findings. Agreement is always measured on those originals, whatever was decided later.
`comparing` says what an item is. A proposal is a value that the notes suggested for a field.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import Q, QuerySet

from annotation.screening import queries
from annotation.screening.double.comparing import OUTCOME, Items, answer_of
from annotation.screening.form import answers
from annotation.screening.form.spec import FieldKind, FieldSpec
from annotation.screening.models import Decision, Outcome, SecondSeat
from annotation.studies.models import Study
from ml.evaluation.agreement import Figure, kappa_of_choices
from webapp.accounts.models import User


class ComparedAnswers(NamedTuple):
    """Both abstractors' answers to one item about one patient."""

    seat: SecondSeat
    spec: FieldSpec
    first: answers.Answer
    second: answers.Answer

    @property
    def are_same(self) -> bool:
        return answers.are_same(self.spec, self.first, self.second)

    @property
    def first_in_words(self) -> str:
        return answers.in_words(self.spec, self.first)

    @property
    def second_in_words(self) -> str:
        return answers.in_words(self.spec, self.second)


class ItemAgreement(NamedTuple):
    key: str
    spec: FieldSpec
    agreed: int
    compared: int
    kappa: Figure | None  # only for an item that takes one of a few choices


class ProposalAcceptance(NamedTuple):
    """How often one field's proposal was accepted, in all the standing decisions and in those of cases."""

    accepted: int
    proposed: int
    accepted_for_cases: int
    proposed_for_cases: int


def compare_item(key: str, spec: FieldSpec, pairs: Sequence[SecondSeat]) -> Iterator[ComparedAnswers]:
    """Yield the answers that count toward an item's agreement.

    Two blanks do not count, as they would make a rarely used field look reliable. Nor do the other items of a patient
    whose outcomes differ, as the abstractor who rejected them had no cause to fill in the form.
    """
    for seat in pairs:
        assert seat.first and seat.second
        if key != OUTCOME and seat.first.outcome != seat.second.outcome:
            continue
        compared = ComparedAnswers(seat, spec, answer_of(seat.first, key), answer_of(seat.second, key))
        if compared.first or compared.second:
            yield compared


def agreement_by_item(items: Items, pairs: Sequence[SecondSeat]) -> list[ItemAgreement]:
    """Return the agreement on each item that has any answer to compare."""
    rows = []
    for key, spec in items.items():
        if compared := list(compare_item(key, spec, pairs)):
            agreed = sum(each.are_same for each in compared)
            rows.append(ItemAgreement(key, spec, agreed, len(compared), _kappa(spec, compared)))
    return rows


def _kappa(spec: FieldSpec, compared: Sequence[ComparedAnswers]) -> Figure | None:
    """Return Cohen's kappa, in which a blank is one more choice, or None for an item that is not a choice."""
    is_verdict = spec.kind == FieldKind.COMPUTED and spec.choices
    if spec.is_repeated or not (is_verdict or spec.kind in (FieldKind.CHOICE, FieldKind.YES_NO)):
        return None
    return kappa_of_choices(
        [(answers.comparable(spec, each.first), answers.comparable(spec, each.second)) for each in compared]
    )


def standing_decisions(user: User | None, study: Study) -> QuerySet[Decision]:
    """Return the decision that counts for each case and each rejected patient whom the user may know of."""
    candidates = queries.visible_candidates(user, study)
    confirms_case = Q(pk__in=candidates.values("confirmation"))
    rejects = Q(pk__in=candidates.values("decision"), outcome=Outcome.NOT_A_CASE)
    return Decision.objects.filter(confirms_case | rejects)


def acceptance_by_field(decisions: QuerySet[Decision]) -> dict[str, ProposalAcceptance]:
    """Return how often the proposal was accepted, by the key of each field that has had one."""
    proposed: Counter[tuple[str, str]] = Counter()
    accepted: Counter[tuple[str, str]] = Counter()
    for outcome, proposals in decisions.values_list("outcome", "proposals").iterator():
        for key, was_accepted in proposals.items():
            proposed[key, outcome] += 1
            accepted[key, outcome] += was_accepted
    return {
        key: ProposalAcceptance(
            accepted=sum(accepted[key, outcome] for outcome in Outcome),
            proposed=sum(proposed[key, outcome] for outcome in Outcome),
            accepted_for_cases=accepted[key, Outcome.CASE],
            proposed_for_cases=proposed[key, Outcome.CASE],
        )
        for key, _ in proposed
    }
