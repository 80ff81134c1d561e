"""What a page asks while its counts are being made again."""

from django.http import HttpResponse
from django.shortcuts import render

from webapp.accounts.access import SignedInRequest, project_view
from webapp.accounts.models import Project
from webapp.accounts.permissions import OVERSEERS
from webapp.notes.counts.actions import start_recount_if_due
from webapp.notes.models import KeptCounts


@project_view(*OVERSEERS)
def newer_counts(request: SignedInRequest, project: Project) -> HttpResponse:
    """Say that there are newer counts than those whose version is in `?shown=`, or else answer with no content."""
    for kept in KeptCounts.objects.filter(project=project).defer("counts"):
        if kept.version == request.GET.get("shown"):
            start_recount_if_due(kept)
            return HttpResponse(status=204)
    return render(request, "notes/counted.html#newer")
