from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from ml.terminology.codes import Code
from webapp.accounts.access import Request, project_view
from webapp.accounts.models import Project, Role
from webapp.accounts.permissions import OVERSEERS
from webapp.catalogue.queries import titles
from webapp.downloads import download
from webapp.forms import submitted
from webapp.notes import blinding, exports
from webapp.notes.actions import importing
from webapp.notes.forms import ImportForm
from webapp.notes.models import Import, Note
from webapp.notes.viewer import open_note


@project_view(*OVERSEERS)
def note_list(request: Request, project: Project) -> HttpResponse:
    notes = Note.objects.current(project.pk).with_people().defer("text").order_by("pk")
    return render(request, "notes/list.html", {"page": Paginator(notes, 50).get_page(request.GET.get("page"))})


@project_view(*OVERSEERS)
def note_page(request: Request, project: Project, note_id: int) -> HttpResponse:
    note = get_object_or_404(Note.objects.with_people(), project=project, pk=note_id)
    blind = blinding.is_blind(request.user, note.patient_id)
    assigned = [] if blind else note.encounter.codes.order_by("pk").values_list("system", "code")
    context = {
        "opened": open_note(request.user, note),
        "blind": blind,
        "codes": titles([Code(*row) for row in assigned]).items(),
        "timeline": note.patient.notes.filter(is_current=True).defer("text").in_date_order(),
    }
    return render(request, "notes/note.html", context)


@project_view(Role.LEAD)
def import_page(request: Request, project: Project) -> HttpResponse:
    form = submitted(ImportForm, request)
    if form.is_valid():
        return redirect(importing.upload(request.user, project, **form.cleaned_data).job)
    return render(request, "notes/import.html", {"form": form})


@project_view(*OVERSEERS)
def import_report(request: Request, project: Project, import_id: int) -> HttpResponse:
    source = get_object_or_404(Import.objects.select_related("job"), project=project, pk=import_id)
    context = {
        "source": source,
        "systems": source.codes.values("system").annotate(count=Count("pk")).order_by("-count"),
        "page": Paginator(source.rejected_rows.all(), 100).get_page(request.GET.get("page")),
    }
    return render(request, "notes/import_report.html", context)


@project_view(Role.LEAD)
def export(request: Request, project: Project, format: str) -> StreamingHttpResponse:
    return download(exports.note_lines(request.user, project, format), f"{project.name} notes", format)
