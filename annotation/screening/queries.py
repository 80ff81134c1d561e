"""Looking up a study's flags and candidates, and each abstractor's queue.

A result is what screening made of one note, and a flag is a result that is flagged. A candidate is a patient who has
had a flag, or whom an audit turned up. A function that takes a `user` leaves out the patients whom that user is rating
for a gold set, and so is blind to.

A candidate's `Standing` is a number that also orders the queue. Every standing up to WAITING needs a decision. Then
come CASE and NOT_A_CASE, then UNFLAGGED, for one who lost their flag before any decision, and last RULED_OUT, for
one whom the study's criteria keep out of the queue.
"""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Now
from django.db.models.lookups import IsNull
from django.urls import reverse

from annotation.screening.models import (
    ASKED_STANDINGS,
    CASE_STANDINGS,
    Audit,
    AuditSeat,
    Candidate,
    Result,
    Stage,
    Standing,
    activation_of,
    setup_of,
)
from annotation.studies.models import Study
from webapp import counting
from webapp.accounts.models import Project, User
from webapp.notes import blinding
from webapp.notes.models import Note, NoteQuerySet
from webapp.registry.models import ModelVersion
from webapp.review.claims import claimable_items
from webapp.review.work import WaitingWork

# Filters on candidates. A case that is back for review is both a case and waiting, and is not decided.
IS_CASE = Q(standing__in=CASE_STANDINGS)
IS_WAITING = Q(standing__lte=Standing.WAITING)
IS_DECIDED = Q(standing__in=[Standing.CASE, Standing.NOT_A_CASE])
WAITING_OR_DECIDED = Q(standing__lt=Standing.UNFLAGGED)
WITH_A_PHYSICIAN = Q(standing__in=ASKED_STANDINGS, decision__question__answered_at=None)

_ANSWER_KEPT_FOR_ASKER = timedelta(days=1)


def version_in_use(study: Study) -> ModelVersion | None:
    """Return the model that screens the study's notes, or None if its terms alone do."""
    activation = activation_of(study)
    return activation.version if activation else None


def current_results(study: Study) -> QuerySet[Result]:
    """Return what screening made of each current note."""
    return Result.objects.filter(study=study, note__is_current=True)


def current_flags(study: Study) -> QuerySet[Result]:
    return current_results(study).filter(flagged=True)


def screened_for_terms(study_id: int, terms: list[str], has_term: bool) -> "QuerySet[Result, int]":
    """Return the ids of the notes that screening found to have one of these terms, or else to have none of them.

    There are no such notes unless these are the study's present terms.
    """
    study = Study.objects.get(pk=study_id)
    results = Result.objects.filter(study=study, revision=study.revision, has_term=has_term)
    return (results if study.terms == terms else results.none()).values_list("note", flat=True)


def has_flag(study: Study) -> IsNull:
    """Return a condition, for any rows that have a `patient`, that one of the patient's current notes is flagged."""
    flag_of_note = Result.objects.filter(study=study, flagged=True, note=OuterRef("pk"))
    flagged_notes = Note.objects.filter(Exists(flag_of_note), patient=OuterRef("patient"), is_current=True)
    # `IsNull(..., False)` is SQL's IS NOT NULL, which here means the same as EXISTS. Given EXISTS, PostgreSQL would
    # list every flagged patient before it gave the first.
    return IsNull(Subquery(flagged_notes.values("pk")[:1]), False)


def unscreened(study: Study) -> NoteQuerySet:
    """Return the current notes that have no result from the study's present revision.

    The revision rises whenever the terms, the rules or the model change. A stopgap result, which the terms gave because
    the model could not be loaded, does not count.
    """
    # PostgreSQL takes a new study or revision to have one result, and would read them all for each note. Tying both
    # to the note, by a term that is always zero, leaves it only the plans that look a note's result up.
    zero = OuterRef("pk") * 0
    up_to_date_result = Result.objects.filter(
        study=zero + study.pk, note=OuterRef("pk"), revision=zero + study.revision, is_stopgap=False
    )
    return Note.objects.current(study.project_id).filter(~Exists(up_to_date_result))


def every_candidate(study: Study) -> QuerySet[Candidate]:
    """Return the candidates who are waiting or decided, including those that a user may be blind to.

    One who lost their flag before any decision is left out, and so is one who is ruled out.
    """
    return Candidate.objects.filter(WAITING_OR_DECIDED, study=study)


def flagged_candidates(study: Study) -> QuerySet[Candidate]:
    """Return the candidates who have a flagged note now, and whom no criterion rules out."""
    return Candidate.objects.filter(has_flag(study), study=study, ruled_out_by="")


def visible_candidates(user: User | None, study: Study) -> QuerySet[Candidate]:
    """Return the waiting and decided candidates that the user may know of."""
    return blinding.without_hidden_patients(every_candidate(study), user, patient_field="patient")


def ruled_out(user: User, study: Study) -> QuerySet[Candidate]:
    """Return the flagged patients whom the criteria keep out of the queue, and whom the user may know of."""
    candidates = Candidate.objects.filter(study=study, standing=Standing.RULED_OUT)
    return blinding.without_hidden_patients(candidates, user, patient_field="patient")


def cases(user: User, study: Study) -> QuerySet[Candidate]:
    return visible_candidates(user, study).filter(IS_CASE)


def ready_for(user: User, study: Study) -> QuerySet[Candidate]:
    """Return the patients whom the user could decide on now, were no colleague holding any."""
    # An answer goes to the asker, and to everyone if the asker leaves it for a day.
    answered_long_ago = Q(decision__question__answered_at__lt=Now() - _ANSWER_KEPT_FOR_ASKER)
    answered_for_user = Q(decision__question__answered_at__isnull=False, decision__created_by=user)
    ready = answered_long_ago | answered_for_user | ~Q(standing__in=ASKED_STANDINGS)
    return blinding.without_hidden_patients(
        Candidate.objects.filter(IS_WAITING, ready, study=study), user, patient_field="patient"
    )


def queue(user: User, study: Study) -> QuerySet[Candidate]:
    """Return the patients whom the user can claim, in the order to review them.

    Physicians' answers come first, then the decisions that have come back, and then the likeliest patients.
    """
    return claimable_items(user, ready_for(user, study)).order_by("standing", "-score", "pk")


def audit_seats(user: User, audit: Audit) -> QuerySet[AuditSeat]:
    """Return the audit's seats, one for each patient that it drew, except those that the user is blind to."""
    return blinding.without_hidden_patients(audit.seats.all(), user, patient_field="patient")


def waiting_work(user: User, project: Project) -> Iterator[WaitingWork]:
    """Yield an abstractor's entries on the home page: each study's queue, its open audit and its recruitment."""
    for study in Study.objects.filter(project=project):
        if not setup_of(study).is_paused:
            yield _review_work(user, study)
        if audit := Audit.objects.filter(study=study, closed_at=None).first():
            yield _audit_work(user, study, audit)
        if cases(user, study).exists():
            yield _recruitment_work(user, study)


def _review_work(user: User, study: Study) -> WaitingWork:
    count = counting.count_up_to_limit(queue(user, study))
    url = reverse("screening:next", args=[study.project_id, study.pk])
    return WaitingWork("Review flagged patients", study.condition, count, unit="patient", verb="to review", url=url)


def _audit_work(user: User, study: Study, audit: Audit) -> WaitingWork:
    count = claimable_items(user, audit_seats(user, audit).filter(finding=None)).count()
    url = reverse("screening:audit_next", args=[study.project_id, study.pk, audit.pk])
    title = f"{study}, {str(audit).lower()}"
    return WaitingWork("Read for the audit", title, count, unit="patient", verb="to read", url=url)


def _recruitment_work(user: User, study: Study) -> WaitingWork:
    open_stages = [Stage.ELIGIBLE, Stage.APPROACHED]
    # `Standing.CASE` leaves out the cases that are back for review, who cannot be approached or enrolled meanwhile.
    count = cases(user, study).filter(standing=Standing.CASE, stage__in=open_stages).count()
    url = reverse("screening:recruitment", args=[study.project_id, study.pk])
    return WaitingWork("Recruit patients", study.condition, count, unit="case", verb="to recruit", url=url)
