"""The desk at which physicians answer their colleagues' questions.

A desk is a page with the queue on the left, the notes in the middle and the decision on the right. To claim a question
is to hold it for a while, so that no other physician is given it.
"""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role
from webapp.audit.actions import written_together
from webapp.forms import cleaned_data_or_refuse
from webapp.notes.models import Note
from webapp.notes.viewer import Highlight, open_note
from webapp.review import actions, claims, queries, saves
from webapp.review.forms import AnswerForm
from webapp.review.models import Question
from webapp.review.work import QUEUE_ROWS_SHOWN

_NOTES_ON_A_PAGE = 20


@project_view(Role.PHYSICIAN)
@saves.with_notes_kept
def next_question(request: SignedInRequest, project: Project) -> HttpResponse:
    """Claim the oldest unanswered question and go to it, or show the empty desk."""
    question = claims.claim_first(request.user, project.pk, queries.unanswered(request.user, project))
    if question:
        return redirect("review:question", project.pk, question.pk)
    return render(request, "review/question.html", _queue_context(request))


@project_view(Role.PHYSICIAN)
@saves.with_notes_kept
def question_page(request: SignedInRequest, project: Project, question_id: int) -> HttpResponse:
    """Show a question beside a page of its notes, and claim it if it still needs an answer."""
    question = get_object_or_404(queries.visible_questions(request.user, project), pk=question_id)
    may_answer = False
    if not (question.answered_at or question.withdrawn_at):
        # The claim fails if another physician holds the question. The user's other questions are freed either way.
        may_answer = claims.claim_and_drop_others(
            request.user, project.pk, question, others=Question.objects.filter(project=project)
        )
    note_page = Paginator(_note_ids_in_reading_order(question), _NOTES_ON_A_PAGE).get_page(request.GET.get("page"))
    notes = Note.objects.filter(pk__in=note_page.object_list).with_people().in_date_order()
    # Opening a note records in the audit log that the user read it.
    with written_together():
        opened_notes = [open_note(request.user, note, _highlights_in(note.pk, question)) for note in notes]
    context = {
        "question": question,
        "may_answer": may_answer,
        "note_page": note_page,
        "notes": opened_notes,
        "note": opened_notes[-1].note,  # the patient banner describes the latest
    }
    return render(request, "review/question.html", _queue_context(request) | context)


@project_view(Role.PHYSICIAN)
@require_POST
def answer(request: SignedInRequest, project: Project, question_id: int) -> HttpResponse:
    """Save the answer, unless this is a repeat of the same save, and go on to the next question."""
    with saves.once(request) as is_new:
        question = get_object_or_404(queries.visible_questions(request.user, project), pk=question_id)
        if is_new:
            answer_text = cleaned_data_or_refuse(AnswerForm(request.POST))["answer"]
            actions.answer(request.user, question, answer_text)
    messages.success(request, f"Sent to {question.asked_by}.")
    return redirect("review:next_question", project.pk)


def _note_ids_in_reading_order(question: Question) -> list[int]:
    """Put the notes that affirm something first, then those with any other highlight, and in each group the latest."""

    def rank(note_id: int) -> tuple[bool, bool]:
        highlights = _highlights_in(note_id, question)
        # A label says that the words are negated, historical, hypothetical or about a relative.
        return all(highlight.label for highlight in highlights), not highlights

    latest_first = question.notes.in_date_order().reverse().values_list("pk", flat=True)
    return sorted(latest_first, key=rank)


def _highlights_in(note_id: int, question: Question) -> list[Highlight]:
    """Return what the asker highlighted in the note."""
    # The highlights are stored as JSON, which turns each note's id into text and each highlight into a list.
    return [Highlight(*values) for values in question.highlights.get(str(note_id), [])]


def _queue_context(request: SignedInRequest) -> dict[str, Any]:
    """Return what the desk's left pane shows: how many questions are waiting, and the first of them."""
    queue = queries.unanswered(request.user, request.project)
    return {
        "unanswered_count": queue.count(),
        "queue": queue.select_related("patient")[:QUEUE_ROWS_SHOWN],
    }
