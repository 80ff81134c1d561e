"""The lead's page for double abstraction, and the lists of patients behind its figures.

A pair is a seat that has both findings. `comparing` says what an item is.
"""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from annotation.screening.counts import ProposalCounts, counts_of
from annotation.screening.double import agreement, drawing, queries
from annotation.screening.double.comparing import items_of
from annotation.screening.double.forms import ShareForm
from annotation.screening.form import answers
from annotation.screening.form.spec import FieldSpec
from annotation.screening.models import Outcome
from annotation.screening.views.patients import ON_A_PAGE
from annotation.studies.access import study_view
from annotation.studies.models import Study
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS
from webapp.forms import show_refusals_on
from webapp.notes import readings


@study_view(*OVERSEERS)
def overview(request: SignedInRequest, study: Study) -> HttpResponse:
    """Show the share, the patients to resolve and the figures. It names no patient who has yet to be read again."""
    form = ShareForm(request.POST or None, study)
    if form.is_valid():
        # `up_to_date` refuses to save over a change that was made since the page was opened.
        with show_refusals_on(form), form.up_to_date(request.user):
            drawing.set_share(request.user, study, form.cleaned_data["percent"])
            messages.success(request, "Saved the share.")
            return redirect(request.path)
    items = items_of(study)
    pairs = queries.pairs_to_compare(request.user, study)
    page = Paginator(list(queries.to_resolve(items, pairs)), ON_A_PAGE).get_page(request.GET.get("page"))
    readings.record_patients_shown(request.user, study.project_id, (row.seat.candidate.patient_id for row in page))
    unread = queries.visible_seats(request.user, study).filter(second=None)
    counted = counts_of(study).counts_visible_to(request.user, ProposalCounts)
    by_field = counted.counts.by_field
    context = {
        "study": study,
        "form": form,
        "share": drawing.share_of(study),
        "waiting_count": unread.count(),
        "left_to_no_one": queries.count_left_to_no_one(study, unread),
        "pair_count": len(pairs),
        "resolved_count": sum(seat.resolution_id is not None for seat in pairs),
        "page": page,
        "agreements": agreement.agreement_by_item(items, pairs),
        "acceptances": [(key, spec, by_field[key]) for key, spec in items.items() if key in by_field],
        "counted": counted,
    }
    return render(request, "screening/double/overview.html", context)


@study_view(Role.LEAD)
@require_POST
def draw_from_decided(request: SignedInRequest, study: Study) -> HttpResponse:
    count = drawing.draw_from_decided(request.user, study)
    messages.success(request, f"Drew {count:,} more patient{pluralize(count)}.")
    return redirect("screening:double", study.project_id, study.pk)


@study_view(*OVERSEERS)
def agreement_patients(request: SignedInRequest, study: Study, key: str) -> HttpResponse:
    """List the patients behind one item's agreement, starting with those on whom the abstractors differ."""
    spec = _item_or_404(study, key)
    compared = agreement.compare_item(key, spec, queries.pairs_to_compare(request.user, study))
    page = Paginator(sorted(compared, key=lambda each: each.are_same), ON_A_PAGE).get_page(request.GET.get("page"))
    readings.record_patients_shown(request.user, study.project_id, (row.seat.candidate.patient_id for row in page))
    return render(request, "screening/double/agreement.html", {"study": study, "spec": spec, "page": page})


@study_view(*OVERSEERS)
def proposal_patients(request: SignedInRequest, study: Study, key: str) -> HttpResponse:
    """List the patients for whom one field had a proposal, starting with those for whom it was not accepted."""
    spec = _item_or_404(study, key)
    decisions = agreement.standing_decisions(request.user, study).filter(proposals__has_key=key)
    decisions = decisions.select_related("candidate__study", "candidate__patient", "created_by")
    if "cases" in request.GET:
        decisions = decisions.filter(outcome=Outcome.CASE)
    decisions = decisions.order_by(f"proposals__{key}", "outcome", "pk")
    page = Paginator(decisions, ON_A_PAGE).get_page(request.GET.get("page"))
    readings.record_patients_shown(request.user, study.project_id, (row.candidate.patient_id for row in page))
    rows = [(decision, decision.proposals[key], answers.in_words(spec, decision.values.get(key))) for decision in page]
    context = {"study": study, "spec": spec, "page": page, "rows": rows}
    return render(request, "screening/double/proposals.html", context)


def _item_or_404(study: Study, key: str) -> FieldSpec:
    spec = items_of(study).get(key)
    if spec is None:
        raise Http404
    return spec
