"""The lead's choice between two abstractors' answers, which is stored as a new decision.

The first side is the abstractors' latest decision on the patient, so that a resolution never undoes a later change of
mind unseen. The second side is the second abstractor's finding. `comparing` says what an item is.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum

from django.db import transaction

from annotation.screening.actions.deciding import put_decision_in_force, require_outcome_allowed
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.actions.training import learn_if_due
from annotation.screening.double.comparing import ONSET, OUTCOME, REJECTION_REASON, differences, items_of
from annotation.screening.form.abstraction import Entries, form_of
from annotation.screening.form.drawing import entries_as_inputs
from annotation.screening.models import Candidate, Decision, Finding, Outcome, SecondFinding, SecondSeat
from annotation.screening.models.double import SETTLED_OUTCOMES
from annotation.screening.outline import RecordOutline
from annotation.studies.actions import lock_study
from ml.errors import InputError
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.review.claims import require_claim
from webapp.review.saves import OutOfDateError, who_and_when


class Side(StrEnum):
    FIRST = "first"
    SECOND = "second"


def first_side_of(candidate: Candidate) -> Decision:
    """Return the latest decision that is neither a question nor a resolution."""
    return candidate.decisions.filter(outcome__in=SETTLED_OUTCOMES, is_resolution=False).latest("pk")


@transaction.atomic
def resolve(
    user: User,
    seat: SecondSeat,
    sides: Mapping[str, str],
    *,
    decision_id_seen: int | None,
    finding_id_seen: int | None,
    reason: str = "",
) -> Decision:
    """Store a decision with the answer of the chosen `Side` for each item that differs, and put it in force.

    `sides` goes by the items' keys. The two ids are of the decision in force and the second finding, as the page
    showed them. With no `reason`, the decision keeps that of the side whose outcome it has. A repeat is saved once.
    """
    study = seat.candidate.study
    require_role(user, study.project_id, Role.LEAD)
    lock_study(study)
    candidate = seat.candidate
    # `require_claim` refuses if an abstractor has the patient open, and also reloads `candidate`.
    require_claim(user, study.project_id, candidate)
    seat.refresh_from_db()
    second = seat.second
    if second is None or second.pk != finding_id_seen:
        raise OutOfDateError("The second abstractor has changed their finding since you opened this patient.")
    if candidate.is_waiting:
        raise OutOfDateError("This patient is back for review. Resolve them once an abstractor has decided again.")
    in_force = candidate.decision
    assert in_force
    is_own_resolution = in_force.is_resolution and in_force.created_by == user
    if not is_own_resolution:
        _require_seen(user, in_force, decision_id_seen)

    first = first_side_of(candidate)
    chosen = _chosen_findings(candidate, first, second, sides)
    outcome_side = chosen.get(OUTCOME, first)
    details = _combined_details(candidate, first, chosen, reason)
    if is_own_resolution and in_force.outcome == outcome_side.outcome and details.is_repeat_of(in_force, user):
        decision = in_force
    else:
        _require_seen(user, in_force, decision_id_seen)
        decision = _store_resolution(user, candidate, first, second, outcome_side, details)
    put_decision_in_force(candidate, decision, RecordOutline(study, candidate.patient_id))
    seat.resolution = decision
    seat.save(update_fields=["resolution"])
    learn_if_due(study)
    return decision


def _require_seen(user: User, in_force: Decision, decision_id_seen: int | None) -> None:
    if in_force.pk != decision_id_seen:
        by_whom_and_when = who_and_when(user, in_force.created_by, in_force.created_at)
        raise OutOfDateError(f"A decision was saved {by_whom_and_when}, since you opened this patient.")


def _chosen_findings(
    candidate: Candidate, first: Decision, second: SecondFinding, sides: Mapping[str, str]
) -> dict[str, Decision | SecondFinding]:
    """Return the finding that each item which differs is taken from. Refuse if any of them has no choice."""
    items = items_of(candidate.study)
    differing = differences(items, first, second)
    if not differing:
        raise InputError("The two abstractors agree, so there is nothing to resolve.")
    for key in differing:
        if sides.get(key) not in list(Side):
            raise InputError(f"Choose an answer for “{items[key].label}”.")
    return {key: second if sides[key] == Side.SECOND else first for key in differing}


def _combined_details(
    candidate: Candidate, first: Decision, chosen: Mapping[str, Decision | SecondFinding], reason: str
) -> FindingDetails:
    """Return the chosen answers, and the first side's where the two agree. The evidence goes with the outcome."""
    outcome_side = chosen.get(OUTCOME, first)
    return FindingDetails(
        reason=reason or outcome_side.reason,
        onset=chosen.get(ONSET, first).onset,
        evidence=list(outcome_side.evidence.values_list("pk", flat=True)),
        entries=_combined_entries(candidate, first, chosen, is_case=outcome_side.outcome == Outcome.CASE),
        rejection_reason=chosen.get(REJECTION_REASON, outcome_side).rejection_reason,
    )


def _combined_entries(candidate: Candidate, first: Decision, chosen: Mapping[str, Finding], is_case: bool) -> Entries:
    """Return each field's chosen value with its quote, checked and computed as if it had been typed at the desk."""
    form = form_of(candidate.study)
    sources = {key: chosen.get(key, first) for key in form.specs}
    values = {key: source.values.get(key) for key, source in sources.items()}
    quotes = {key: source.quotes.get(key, []) for key, source in sources.items()}
    proposals = {key: source.proposals[key] for key, source in sources.items() if key in source.proposals}
    inputs = entries_as_inputs(form, Entries(values, quotes))
    entries = form.read(inputs, first, candidate.patient_id, is_case=is_case)
    return form.complete(replace(entries, proposals=proposals), is_case=is_case)


def _store_resolution(
    user: User,
    candidate: Candidate,
    first: Decision,
    second: SecondFinding,
    outcome_side: Decision | SecondFinding,
    details: FindingDetails,
) -> Decision:
    """Store the decision. It rests on what its outcome rested on, so it comes back for review if that has changed."""
    notes = list({*first.notes.defer("text"), *second.notes.defer("text")})
    is_case = outcome_side.outcome == Outcome.CASE
    if is_case and not details.evidence:
        raise InputError("The notes that showed this case have been erased.")
    require_outcome_allowed(candidate, outcome_side.outcome, [note.pk for note in notes], details)
    # A flagged note that the first abstractor passed over has been seen if the second was shown it.
    seen_by_second_alone = {note.pk for note in notes}.intersection(first.flags_not_shown)
    decision = candidate.decisions.create(
        outcome=outcome_side.outcome,
        is_resolution=True,
        rests_on=sorted(details.notes_behind_a_case() if is_case else outcome_side.notes.values_list("pk", flat=True)),
        flags_seen=sorted({*first.flags_seen, *seen_by_second_alone}),
        flags_not_shown=[] if is_case else sorted(set(first.flags_not_shown) - seen_by_second_alone),
        version_id=first.version_id,
        **details.columns(user),
    )
    decision.notes.set(notes)
    decision.evidence.set(details.evidence)
    record_action("double.resolve", user, candidate.study.project_id, decision)
    return decision
