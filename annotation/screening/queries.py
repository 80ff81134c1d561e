from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from annotation.screening.models import Candidate, Result, activation_of
from annotation.studies.models import Study
from webapp.accounts.models import Project, User
from webapp.notes import blinding
from webapp.notes.models import Note, NoteQuerySet
from webapp.registry.models import ModelVersion
from webapp.review.claims import open_to
from webapp.review.work import Work


def results(study: Study) -> QuerySet[Result]:
    return Result.objects.filter(study=study, note__is_current=True)


def flags(study: Study) -> QuerySet[Result]:
    return results(study).filter(flagged=True)


def unscreened(study: Study, version: ModelVersion) -> NoteQuerySet:
    done = Result.objects.filter(study=study, note=OuterRef("pk"), version=version, terms_revision=study.terms_revision)
    return Note.objects.current(study.project_id).filter(~Exists(done))


def candidates(user: User, study: Study) -> QuerySet[Candidate]:
    """Those that wait or were decided, and that the user may know of."""
    listed = Candidate.objects.filter(Q(is_waiting=True) | Q(decision__isnull=False), study=study)
    return blinding.sighted(listed, user, "patient")


def queue(user: User, study: Study) -> QuerySet[Candidate]:
    """The likeliest first. A patient whose flagged note was just amended waits until it is screened again."""
    has_flag = Exists(flags(study).filter(note__patient=OuterRef("patient")))
    return open_to(user, candidates(user, study).filter(has_flag, is_waiting=True)).order_by("-score", "pk")


def waiting(user: User, project: Project) -> list[Work]:
    return [
        Work(
            desk="Review flagged patients",
            title=study.condition,
            count_waiting=queue(user, study).count(),
            unit="patient",
            verb="to review",
            url=reverse("screening:next", args=[project.pk, study.pk]),
        )
        for study in Study.objects.filter(project=project)
        if activation_of(study)
    ]
