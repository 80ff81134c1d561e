"""An abstractor's decision on a patient: a case, not a case, or a question for a physician.

A save says what its page showed. It is refused if the patient's record has moved on, so that no decision is made on an
out-of-date view.

A candidate is the patient's row in one study, and their standing says where they are in the review, such as waiting or
a case. The desk is the page on which abstractors decide. An abstractor claims a patient, so that no colleague decides
on them at the same time.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Min, QuerySet

from annotation.screening.actions.candidates import save_decided
from annotation.screening.actions.findings import FindingDetails
from annotation.screening.actions.training import learn_if_due_under_lock
from annotation.screening.changes import what_became_of
from annotation.screening.double.drawing import draw_if_first_decided
from annotation.screening.form.drafts import erase_drafts_about
from annotation.screening.form.spec import FieldKind
from annotation.screening.highlights import mention_highlights
from annotation.screening.models import (
    ASKED_STANDINGS,
    AuditFinding,
    Candidate,
    Decision,
    Field,
    Outcome,
    SecondFinding,
    Stage,
    Standing,
)
from annotation.screening.outline import RecordOutline
from annotation.screening.referrals import referrals_by_patient
from annotation.studies.actions import lock_study
from annotation.studies.models import Study
from ml.errors import InputError
from webapp import bulk
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.notes.models import Note
from webapp.review import actions as questions
from webapp.review import notices
from webapp.review.claims import require_claim
from webapp.review.models import Question
from webapp.review.saves import OutOfDateError, who_and_when


class PageVersion(NamedTuple):
    """What the desk showed of a patient, beyond the notes and the decision."""

    newest_note: int  # the id of the patient's newest note, whether or not it was shown
    flagged: Collection[int]  # the ids of the notes that it showed as flagged
    had_answer: bool  # whether a physician had answered the question
    was_in_doubt: bool  # whether an audit had raised a doubt
    newest_referral: int = 0  # the id of the latest request for this review, if it showed any


@transaction.atomic
def decide(
    user: User,
    candidate: Candidate,
    outcome: str,
    note_ids_seen: Collection[int],
    details: FindingDetails,
    decision_id_seen: int | None = None,
    page: PageVersion | None = None,
) -> Decision:
    """Save a decision and return it. One that is sent twice is saved once.

    `note_ids_seen` and `decision_id_seen` are the notes and the latest decision that were on the screen, and `page` is
    what else it showed. A program that uses the API sends no `page`.
    """
    study = candidate.study
    require_role(user, study.project_id, Role.ABSTRACTOR)
    lock_study(study)
    # `require_claim` refuses if a colleague holds the patient, and also reloads `candidate`.
    require_claim(user, study.project_id, candidate)
    candidate.study = study  # This spares a query for the study.
    outline = RecordOutline(study, candidate.patient_id)
    decision = candidate.decision
    # A repeat says what the page showed before its first sending, so only a new decision is checked against that.
    if decision is None or not _is_repeat(user, candidate, decision, outcome, details):
        _require_last_decision_seen(user, candidate, decision_id_seen)
        note_ids = require_notes_as_seen(candidate, outline, note_ids_seen, page)
        _require_referrals_seen(candidate, page)
        require_outcome_allowed(candidate, outcome, note_ids, details)
        decision = _store_decision(user, candidate, Outcome(outcome), outline, note_ids, details, page)
    put_decision_in_force(candidate, decision, outline)
    # The user will now be emailed about the next new work at once.
    notices.has_acted(user, study.project_id)
    # If enough new decisions have come in, start a job that trains a model on them.
    learn_if_due_under_lock(study)
    return decision


def put_decision_in_force(candidate: Candidate, decision: Decision, outline: RecordOutline) -> None:
    """Make this the decision that counts, and end the claim on the patient. The caller holds the study's lock.

    An earlier question to a physician is withdrawn, and the patient may be drawn for a second abstractor. `outline` is
    of their record, and was loaded under that lock.
    """
    if candidate.question and candidate.decision != decision:
        questions.withdraw(decision.created_by, candidate.question)
    is_first = candidate.decision_id is None
    candidate.decision = decision
    candidate.claimed_by = None
    candidate.claimed_until = None
    # The standing that is set here ends any doubt from an audit. `save_decided` then works out the exact one.
    if decision.outcome == Outcome.ASKED:
        # A case keeps its `confirmation`, the decision that made it one, and `waiting_since` is not reset.
        candidate.standing = Standing.ASKED
    else:
        is_case = decision.outcome == Outcome.CASE
        candidate.standing = Standing.CASE if is_case else Standing.NOT_A_CASE
        candidate.confirmation = decision if is_case else None
        candidate.waiting_since = None
    save_decided(candidate, outline, [decision] if is_first else candidate.decisions.only("flags_seen", "candidate"))
    draw_if_first_decided(candidate, decision)


def erase_reasons(notes: Collection[Note]) -> None:
    """Erase the reasons and questions that may quote these notes, whose patient is being erased.

    The notes may once have been filed under someone else. A decision on that person stays, but loses its reason. So
    does each later one, since deciding again starts from the earlier reason. The form's free text goes with a reason.
    """
    first_decision_of_each_candidate = (
        Decision.objects.filter(notes__in=notes).values_list("candidate").annotate(Min("pk"))
    )
    for candidate_id, decision_id in first_decision_of_each_candidate:
        decisions = Decision.objects.filter(candidate=candidate_id, pk__gte=decision_id)
        Question.objects.filter(pk__in=decisions.values("question")).delete()
        _erase_free_text(decisions)
    _erase_free_text(AuditFinding.objects.filter(seat__notes__in=notes))
    _erase_free_text(SecondFinding.objects.filter(seat__findings__notes__in=notes))
    erase_drafts_about(notes)


def _erase_free_text(findings: QuerySet[Any]) -> None:
    """Clear each finding's reason, and its values in the form's text fields."""
    text_keys = {field.key for field in Field.objects.filter(definition__kind=FieldKind.TEXT)}
    for finding in findings.distinct():
        finding.reason = ""
        finding.values = {key: value for key, value in finding.values.items() if key not in text_keys}
        finding.quotes = {key: spans for key, spans in finding.quotes.items() if key not in text_keys}
        finding.save(update_fields=["reason", "values", "quotes"])


def _is_repeat(user: User, candidate: Candidate, last: Decision, outcome: str, details: FindingDetails) -> bool:
    """Say whether the user is sending their `last` decision again, with nothing new to decide on since."""
    is_with_a_physician = candidate.standing in ASKED_STANDINGS and not candidate.has_answer
    # A decided patient waits again only if something has happened, such as a new flag or a physician's answer.
    has_news = candidate.is_waiting and not is_with_a_physician
    return last.outcome == outcome and not has_news and details.is_repeat_of(last, user)


def _require_last_decision_seen(user: User, candidate: Candidate, decision_id_seen: int | None) -> None:
    """Raise OutOfDateError if the candidate's latest decision is not the one that was on the screen."""
    last = candidate.decision
    if last and last.pk != decision_id_seen:
        by_whom_and_when = who_and_when(user, last.created_by, last.created_at)
        raise OutOfDateError(
            f"“{last.get_outcome_display()}” was saved {by_whom_and_when}, since you opened this patient."
        )


def _require_referrals_seen(candidate: Candidate, page: PageVersion | None) -> None:
    """Raise OutOfDateError if someone has sent the patient for review, with a reason that the page did not show."""
    if not (page and candidate.sent_by_id):
        return
    for referral, _, is_open in referrals_by_patient(candidate.study, [candidate.patient_id])[candidate.patient_id]:
        if is_open and referral.pk > page.newest_referral:
            raise OutOfDateError(f"{referral.created_by} has sent this patient for review since you opened them.")


def require_notes_as_seen(
    candidate: Candidate, outline: RecordOutline, note_ids_seen: Collection[int], page: PageVersion | None
) -> set[int]:
    """Return the ids of the patient's notes that were on the screen, or refuse if their record has moved on."""
    note_ids = outline.notes.keys() & note_ids_seen
    if out_of_date_ids := note_ids - outline.current_ids:
        note = Note.objects.defer("text").get(pk=min(out_of_date_ids))
        raise OutOfDateError(f"Note {note.identifier} was {what_became_of(note)} since you opened this patient.")
    if page:
        if len(note_ids) < len(set(note_ids_seen)):
            raise OutOfDateError("A note on this page has been removed since you opened this patient.")
        if outline.newest_note_id > page.newest_note:
            raise OutOfDateError("An import has added or amended a note since you opened this patient.")
        if candidate.has_answer and not page.had_answer:
            raise OutOfDateError("A physician has answered since you opened this patient.")
        if candidate.standing == Standing.IN_DOUBT and not page.was_in_doubt:
            raise OutOfDateError("An audit has raised a doubt since you opened this patient.")
    if not note_ids and outline.current_ids:
        raise InputError("None of this patient’s notes was on the screen. Open the patient again.")
    return note_ids


def require_outcome_allowed(
    candidate: Candidate, outcome: str, note_ids: Collection[int], details: FindingDetails
) -> None:
    """Refuse an outcome that these notes and details cannot bear, or that would drop an enrolled patient."""
    if not note_ids and outcome != Outcome.NOT_A_CASE:
        raise InputError("This patient has no note left to show a case, or to ask about.")
    details.check(outcome, note_ids_shown=note_ids)
    if outcome == Outcome.NOT_A_CASE and candidate.is_case and candidate.stage == Stage.ENROLLED:
        raise InputError("This patient is enrolled. Change that on the Recruitment page first.")


def _store_decision(
    user: User,
    candidate: Candidate,
    outcome: Outcome,
    outline: RecordOutline,
    note_ids: set[int],
    details: FindingDetails,
    page: PageVersion | None,
) -> Decision:
    """Store a decision on the notes that were on the screen, and send the physicians its question, if it is one."""
    study = candidate.study
    question = _ask_physicians(user, candidate, note_ids, details.reason) if outcome == Outcome.ASKED else None
    flags = [outline.results[note_id] for note_id in note_ids & outline.flagged_ids]
    is_case = outcome == Outcome.CASE
    decision = Decision.objects.create(
        candidate=candidate,
        outcome=outcome,
        # A case comes back for review only if a note behind it changes. Any other decision does if any of its notes do.
        rests_on=sorted(details.notes_behind_a_case() if is_case else note_ids),
        flags_seen=sorted(_flags_seen(study, outline, note_ids, page)),
        flags_not_shown=[] if is_case else sorted(outline.flagged_ids.intersection(details.not_shown_ids) - note_ids),
        version_id=max(flags, key=lambda flag: flag.score).version_id if flags else None,
        question=question,
        waited_since=candidate.waiting_since,
        **details.columns(user),
    )
    for table, linked_ids in [(Decision.notes.through, note_ids), (Decision.evidence.through, set(details.evidence))]:
        bulk.insert(table, ("decision", "note"), [(decision.pk, note_id) for note_id in sorted(linked_ids)])
    record_action("candidate.decide", user, study.project_id, decision)
    return decision


def _ask_physicians(user: User, candidate: Candidate, note_ids: Collection[int], text: str) -> Question:
    """Send the physicians a question, with these notes and the study's terms highlighted in them."""
    spotter = candidate.study.spotter
    highlights_by_note = {note: mention_highlights(note, spotter) for note in Note.objects.filter(pk__in=note_ids)}
    return questions.ask(user, candidate.patient, topic=candidate.study.condition, text=text, notes=highlights_by_note)


def _flags_seen(study: Study, outline: RecordOutline, note_ids: set[int], page: PageVersion | None) -> set[int]:
    """Return the ids of those of the notes on the screen that the abstractor saw as flagged.

    A note that has yet to be screened counts too if it has a term, since the desk highlights those.
    """
    flagged_ids = note_ids.intersection(page.flagged if page else outline.flagged_ids)
    if unscreened_ids := note_ids - outline.results.keys():
        unscreened = Note.objects.filter(pk__in=unscreened_ids)
        flagged_ids.update(note.pk for note in unscreened if mention_highlights(note, study.spotter))
    return flagged_ids
