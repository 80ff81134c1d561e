"""The lead's page for handing claims to billing. `coding/hand_offs.py` says what a hand-off is."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from coding.actions.handing_off import hand_off
from coding.counts import HandOffCounts, counts_of
from coding.models import ClaimChange, HandOff
from ml.errors import InputError
from webapp import counting
from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project, Role

_ON_A_PAGE = 20


@project_view(Role.LEAD)
def hand_offs_page(request: SignedInRequest, project: Project) -> HttpResponse:
    """List the hand-offs so far, each with its file, and make the next when its button is pressed."""
    if request.method == "POST":
        try:
            hand_off(request.user, project)
        except InputError as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, "The hand-off is ready. Download it from the top of the list.")
        return redirect("coding:hand_offs", project.pk)

    counts = {change.value: Count("claims", filter=Q(claims__change=change)) for change in ClaimChange}
    earlier = HandOff.objects.filter(project=project).annotate(**counts).select_related("created_by").order_by("-pk")
    counted = counts_of(project).counts_visible_to(request.user, HandOffCounts)
    context = {
        **counted.counts._asdict(),
        "counted": counted,
        "page": counting.page_of(earlier, _ON_A_PAGE, request.GET.get("page")),
    }
    return render(request, "coding/hand_offs.html", context)
