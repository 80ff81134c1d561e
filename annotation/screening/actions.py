from collections import defaultdict
from collections.abc import Collection, Sequence

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from annotation.screening import queries
from annotation.screening.models import Candidate, Decision, Outcome, Result, model_use
from annotation.studies.models import Study
from ml.errors import InputError
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require
from webapp.audit.actions import record
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job
from webapp.notes.models import Note
from webapp.notes.queries import notes_coded_as
from webapp.registry import actions as registry
from webapp.registry.models import Kind, ModelVersion
from webapp.review.claims import require_claim


def start_training(user: User, study: Study, recall: float) -> Job:
    require(user, study.project_id, Role.LEAD)
    if not notes_coded_as(study.project_id, study.code_patterns).exists():
        raise InputError("No note has one of the study’s codes. Import a codes file, or add to the study’s codes.")
    return jobs.start(
        user,
        study.project,
        "train_screening",
        f"Train the classifiers for {study}",
        parameters={"study": study.pk, "recall": recall},
        outcome_url=reverse("screening:overview", args=[study.project_id, study.pk]),
    )


@transaction.atomic
def screen_with(user: User | None, study: Study, version: ModelVersion) -> Job:
    """Screens every note with this model, and each new note as it arrives."""
    registry.activate(user, study.project, version, Kind.SCREENING, model_use(study))
    return jobs.start_once(user, study.project, "screen", settings.JOBS_FOR_NEW_NOTES["screen"])


@transaction.atomic
def store_results(
    study: Study, version: ModelVersion, notes: Sequence[Note], screened: Sequence[tuple[float, bool]]
) -> None:
    # Two workers that screen the same notes take turns.
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)
    made_by = {"study": study, "version": version, "terms_revision": study.terms_revision}
    Result.objects.bulk_create(
        [
            Result(note=n, score=score, flagged=flag, **made_by)
            for n, (score, flag) in zip(notes, screened, strict=True)
        ],
        update_conflicts=True,
        unique_fields=["study", "note"],
        update_fields=["version", "terms_revision", "score", "flagged"],
    )
    # An amendment can move a note to another patient, which takes a flag from the first.
    amended = [note.identifier for note in notes if note.replaces_id]
    former = Note.objects.filter(project=study.project_id, identifier__in=amended).values_list("patient", flat=True)
    _refresh_candidates(study, {note.patient_id for note in notes} | set(former))
    record("notes.screen", None, study.project_id, version)


@transaction.atomic
def decide(user: User, candidate: Candidate, outcome: str, reason: str, seen: Collection[int]) -> Decision:
    """`seen` holds the notes that were on the screen. The same decision sent twice is saved once."""
    study = candidate.study
    require(user, study.project_id, Role.ABSTRACTOR)
    require_claim(user, study.project_id, candidate)
    notes = set(Note.objects.filter(patient=candidate.patient_id, pk__in=seen).values_list("pk", flat=True))
    result = Result.objects.filter(study=study, note__in=notes).order_by("-score").first()
    if result is None:
        raise InputError("None of this patient’s screened notes was on the screen. Open the patient again.")
    last = candidate.decision
    repeated = last and not candidate.is_waiting and (last.outcome, last.reason) == (outcome, reason)
    if last is None or not repeated or last.created_by_id != user.pk:
        last = candidate.decisions.create(
            outcome=Outcome(outcome), reason=reason, version_id=result.version_id, created_by=user
        )
        last.notes.set(notes)
        record("candidate.decide", user, study.project_id, last)
    candidate.decision, candidate.claimed_by, candidate.claimed_until = last, None, None
    candidate.save()
    _refresh_candidates(study, [candidate.patient_id])
    return last


def _refresh_candidates(study: Study, patient_ids: Collection[int]) -> None:
    """A patient waits while they have a flagged note that no decision has seen, unless they are already a case."""
    locked = Candidate.objects.filter(study=study, patient__in=patient_ids).select_for_update().order_by("pk")
    existing = {candidate.patient_id: candidate for candidate in locked}
    decisions = Decision.objects.filter(candidate__in=existing.values())
    seen = set(decisions.values_list("notes", flat=True))
    cases = set(decisions.filter(outcome=Outcome.CASE).values_list("pk", flat=True))

    scores: dict[int, dict[int, float]] = defaultdict(dict)
    flags = queries.flags(study).filter(note__patient__in=patient_ids)
    for patient_id, note_id, score in flags.values_list("note__patient", "note", "score"):
        scores[patient_id][note_id] = score
    for patient_id, candidate in existing.items():
        own = scores.pop(patient_id, {})
        candidate.score = max(own.values(), default=candidate.score)
        candidate.is_waiting = candidate.decision_id not in cases and bool(own.keys() - seen)
    Candidate.objects.bulk_update(existing.values(), ["score", "is_waiting"])
    Candidate.objects.bulk_create(
        Candidate(study=study, patient_id=patient_id, score=max(own.values())) for patient_id, own in scores.items()
    )
