"""The page that shows two abstractors' answers side by side, on which the lead chooses between them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.screening.double import queries, resolving
from annotation.screening.double.comparing import add_missing_results, answer_of, differences, items_of
from annotation.screening.double.forms import ResolutionForm
from annotation.screening.form import answers
from annotation.screening.form.quotes import NoteSpan, ShownQuote, open_quotes, stored_spans
from annotation.screening.form.spec import FieldSpec
from annotation.screening.models import Decision, SecondFinding, SecondSeat
from annotation.screening.note_texts import NoteTexts
from annotation.studies.access import study_view
from annotation.studies.models import Study
from ml.errors import InputError
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import cleaned_data_or_refuse
from webapp.notes import readings
from webapp.review import saves

_FindingBySide = Mapping[resolving.Side, Decision | SecondFinding]


class SideAnswer(NamedTuple):
    """One abstractor's answer to one item."""

    side: resolving.Side
    words: str
    quotes: list[ShownQuote]
    is_chosen: bool


class ItemRow(NamedTuple):
    key: str
    spec: FieldSpec
    sides: list[SideAnswer]


@study_view(*OVERSEERS)
@saves.with_notes_kept
def resolution_page(request: SignedInRequest, study: Study, seat_id: int) -> HttpResponse:
    """Show one patient's two findings, and save the lead's choices. `?all=first` or `?all=second` chooses one side."""
    seat = get_object_or_404(queries.pairs(request.user, study), pk=seat_id)
    problem = ""
    if request.method == "POST":
        try:
            _save(request, seat)
        except saves.OutOfDateError as error:
            # The sides may now hold other answers, so the choices that were sent are not kept.
            messages.error(request, f"Not saved. {error}")
            return redirect(request.path)
        except InputError as error:
            problem = str(error)
        else:
            messages.success(request, f"Resolved {seat.candidate.patient}.")
            return redirect("screening:double", study.project_id, study.pk)
    may_resolve = Role.LEAD in request.roles and not seat.candidate.is_waiting
    context = {"study": study, "seat": seat, "problem": problem, "may_resolve": may_resolve}
    return render(request, "screening/double/resolution.html", context | _side_by_side(request, study, seat))


def _save(request: SignedInRequest, seat: SecondSeat) -> None:
    sent = cleaned_data_or_refuse(ResolutionForm(request.POST))
    resolving.resolve(
        request.user,
        seat,
        sides=request.POST.dict(),
        decision_id_seen=sent["after"],
        finding_id_seen=sent["finding"],
        reason=sent["reason"].replace("\r\n", "\n"),
    )


def _side_by_side(request: SignedInRequest, study: Study, seat: SecondSeat) -> dict[str, Any]:
    """Return the rows of the items that differ and of the others, and audit the showing of the patient and quotes."""
    candidate = seat.candidate
    first = resolving.first_side_of(candidate)
    second = seat.second
    assert second
    items = items_of(study)
    add_missing_results(study, [first, second])
    readings.record_patients_shown(request.user, study.project_id, [candidate.patient_id])
    spans = {span for finding in (first, second) for key in items for span in _spans_of(finding, key)}
    quotes = open_quotes(request.user, NoteTexts(candidate.patient_id), spans)
    chosen = request.POST.dict() or dict.fromkeys(items, request.GET.get("all", ""))
    findings: _FindingBySide = {resolving.Side.FIRST: first, resolving.Side.SECOND: second}
    rows = [_item_row(key, spec, findings, quotes, chosen.get(key)) for key, spec in items.items()]
    differing = set(differences(items, first, second))
    return {
        "first": first,
        "findings": [(finding, finding.evidence.defer("text").order_by("pk")) for finding in (first, second)],
        "differing": [row for row in rows if row.key in differing],
        "others": [row for row in rows if row.key not in differing and any(side.words for side in row.sides)],
        "has_old_notes": second.notes.filter(is_current=False).exists(),
    }


def _item_row(
    key: str,
    spec: FieldSpec,
    findings: _FindingBySide,
    quotes: Mapping[NoteSpan, ShownQuote],
    chosen_side: object,
) -> ItemRow:
    sides = [
        SideAnswer(
            side,
            answers.in_words(spec, answer_of(finding, key)),
            [quotes[span] for span in _spans_of(finding, key) if span in quotes],
            is_chosen=side == chosen_side,
        )
        for side, finding in findings.items()
    ]
    return ItemRow(key, spec, sides)


def _spans_of(finding: Decision | SecondFinding, key: str) -> list[NoteSpan]:
    return [span for span in stored_spans(finding.quotes.get(key, ())) if span]
