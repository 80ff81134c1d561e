"""Which of a patient's notes the abstractors' desk shows, and what a new decision starts from.

An amendment stores a new version of a note, with a new id and the same identifier, and only the latest is current.
A decision rests on certain versions: a case on its evidence and its quotes, and any other on all that were shown.

The desk is the page on which an abstractor decides whether a candidate, a patient under review, is a case. A case's
confirmation is the decision that made them one, and a rejection is a decision of "not a case". A patient is in doubt if
a recall audit has sent them to the queue, and is `ASKED` if the last decision was a question to a physician.
"""

from functools import cached_property

from annotation.screening.changes import changes_since
from annotation.screening.models import AuditFinding, Candidate, Decision, Outcome, Standing
from annotation.screening.outline import RecordOutline
from annotation.screening.paging import NotePages
from annotation.screening.referrals import referrals_by_patient


class PatientRecord:
    """A candidate's notes, flags and decisions, as the desk needs them. Each `_ids` holds the ids of notes."""

    def __init__(self, candidate: Candidate, shows_all: bool) -> None:
        """With `shows_all`, every current note is due, and not only those that are flagged or were decided on."""
        self._candidate = candidate
        self.outline = RecordOutline(candidate.study, candidate.patient_id)
        self.current_ids = self.outline.current_ids

        self.decisions: list[Decision] = []  # the newest first
        # The query is skipped for a candidate who is undecided, to save time.
        if candidate.decision_id:
            self.decisions += candidate.decisions.select_related("created_by", "question__answered_by").order_by("-pk")

        # These are the requests for this review that no decision has answered. The query is skipped if there are none.
        referrals = referrals_by_patient(candidate.study, [candidate.patient_id]) if candidate.sent_by_id else {}
        self.referrals = [referral for referral in referrals.get(candidate.patient_id, []) if referral.is_open]

        due_ids = self._choose_notes_to_show(shows_all)
        # A new decision is made on the current notes, and not on any out-of-date version that is shown beside them.
        self._due_current_ids = self.current_ids.intersection(due_ids)
        flagged_ids = None if self.is_in_doubt else self.outline.flagged_ids
        self.pages = NotePages(due_ids, self.outline.latest_first(), flagged_ids=flagged_ids)

    @cached_property
    def newly_flagged_ids(self) -> set[int]:
        """Return the flagged notes that no earlier decision knew of. Before the first decision, none is new."""
        if not self.decisions:
            return set()
        flags_seen = (decision.flags_seen for decision in self.decisions)
        return self.outline.flagged_ids.difference(self.decisions[0].flags_not_shown, *flags_seen)

    @cached_property
    def changes(self) -> list[str]:
        """Return sentences on the notes that the latest decision rests on and that have since changed."""
        latest = self._latest_decision
        return changes_since(latest, self.current_ids) if latest else []

    @cached_property
    def preselected_evidence_ids(self) -> set[int]:
        """Return the notes that start out checked as evidence."""
        if self._is_lone_note_evidence():
            return self._due_current_ids
        if self._candidate.confirmation_id:
            return self._confirmed_evidence_ids
        # One new flag has brought back a rejected patient, so only that note could make them a case.
        if len(self.newly_flagged_ids) == 1 and self._candidate.outcome == Outcome.NOT_A_CASE:
            return self.newly_flagged_ids
        if self._candidate.standing == Standing.ASKED:
            checked_when_asking = self.decisions[0].evidence.values_list("pk", flat=True)
            return self._due_current_ids.intersection(checked_when_asking)
        return set()

    @property
    def newest_referral_id(self) -> int:
        return max((sent.referral.pk for sent in self.referrals), default=0)

    @property
    def is_in_doubt(self) -> bool:
        return self._candidate.standing == Standing.IN_DOUBT

    @cached_property
    def audit_finding(self) -> AuditFinding | None:
        """Return what an auditor found, while that is why the patient is waiting."""
        seat = self._candidate.audit_seat if self.is_in_doubt else None
        return seat.finding if seat else None

    @property
    def earlier_reason(self) -> str:
        """Return the reason of the latest decision that is not a question, since a question's `reason` is its text."""
        return next((decision.reason for decision in self.decisions if decision.outcome != Outcome.ASKED), "")

    @property
    def _latest_decision(self) -> Decision | None:
        return self.decisions[0] if self.decisions else None

    @cached_property
    def _confirmed_evidence_ids(self) -> set[int]:
        """Return the notes on which the case was confirmed, as far as they are still current."""
        confirmation = next(decision for decision in self.decisions if decision.pk == self._candidate.confirmation_id)
        return self.current_ids.intersection(confirmation.evidence.values_list("pk", flat=True))

    def _choose_notes_to_show(self, shows_all: bool) -> list[int]:
        """Return the ids of the flagged or sent notes, those that the last decision rests on, and a case's evidence.

        If a note that the decision rests on has been amended, its current version is shown too. Every current note is
        added with `shows_all`, for a patient in doubt, or if nothing current would be shown otherwise. Whatever brought
        the patient to the queue comes first, so that it is on the first page of a long record.
        """
        outline = self.outline
        likeliest_ids = outline.likeliest_first()
        note_ids = [referral.note_id for referral in self.referrals]
        if finding := self.audit_finding:
            note_ids += self.current_ids.intersection(finding.evidence.values_list("pk", flat=True))
        if self._candidate.confirmation_id:
            note_ids += self._confirmed_evidence_ids
        # A decided patient still shows what the decision rested on, even if those notes are no longer flagged.
        if latest := self._latest_decision:
            rested_on_ids = outline.notes.keys() & latest.rests_on  # Some may have been erased.
            out_of_date_ids = rested_on_ids - self.current_ids
            note_ids += sorted(outline.current_versions_of(out_of_date_ids))
            note_ids += [note_id for note_id in likeliest_ids if note_id in self.newly_flagged_ids]
            note_ids += sorted(out_of_date_ids)
            note_ids += [note_id for note_id in likeliest_ids if note_id in rested_on_ids]
            note_ids += sorted(rested_on_ids)
        note_ids += likeliest_ids
        has_nothing_current_to_show = self.current_ids.isdisjoint(note_ids)
        if shows_all or self.is_in_doubt or has_nothing_current_to_show:
            note_ids += outline.latest_first()
        return note_ids

    def _is_lone_note_evidence(self) -> bool:
        """Say whether just one current note is shown, and can be taken for the evidence.

        It cannot if the patient is back in the queue and was rejected on that note before. But whoever opens a
        rejection to change it has only that note to go on.
        """
        if len(self._due_current_ids) != 1:
            return False
        [note_id] = self._due_current_ids
        rejections = [decision for decision in self.decisions if decision.outcome == Outcome.NOT_A_CASE]
        was_rejected_on_it = any(note_id in rejection.rests_on for rejection in rejections)
        return not (self._candidate.is_waiting and was_rejected_on_it)
