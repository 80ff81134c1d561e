from collections.abc import Iterator

from django.db.models import QuerySet
from django.urls import reverse

from webapp.accounts.models import Project, User
from webapp.notes import blinding
from webapp.review.claims import open_to
from webapp.review.models import Question
from webapp.review.work import Work


def questions(user: User, project: Project) -> QuerySet[Question]:
    """A question shows that its patient was flagged, so a physician who is rating that patient does not get it."""
    return blinding.sighted(Question.objects.filter(project=project), user, "patient")


def unanswered(user: User, project: Project) -> QuerySet[Question]:
    return open_to(user, questions(user, project).filter(answered_at=None, withdrawn_at=None)).order_by("pk")


def waiting(user: User, project: Project) -> Iterator[Work]:
    if count := unanswered(user, project).count():
        url = reverse("review:next_question", args=[project.pk])
        yield Work("Answer questions", "From your colleagues", count, "question", "to answer", url)
