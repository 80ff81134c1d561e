from collections.abc import Mapping

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render

from ml.corpus.codes import MAX_CODE_LENGTH
from ml.terminology.codes import MESH
from webapp.accounts.access import Request
from webapp.accounts.permissions import require_administrator
from webapp.catalogue import actions
from webapp.catalogue.models import Release
from webapp.forms import on_disk, refusals_on, table_field

_MAX_BYTES = 100_000_000


class ReleaseForm(forms.Form):
    release = table_field(
        "Release file",
        "An ICD zip or file as it was published, or a table of codes or of your own synonyms.",
        required=True,
        max_bytes=_MAX_BYTES,
    )
    system = forms.CharField(
        label="Code set (optional)",
        max_length=MAX_CODE_LENGTH,
        required=False,
        help_text="Needed only for a table of codes that are not ICD or MeSH. For example, CPT.",
    )


class MeshForm(forms.Form):
    headings = table_field(
        "MeSH file",
        "A table of id, heading and entry terms, with | between the terms. It may be gzipped.",
        required=True,
        max_bytes=_MAX_BYTES,
    )


def releases(request: Request) -> HttpResponse:
    require_administrator(request.user)
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form, mesh_form = (ReleaseForm(*sent), MeshForm()) if "system" in request.POST else (ReleaseForm(), MeshForm(*sent))
    if form.is_valid():
        with refusals_on(form), on_disk(form.cleaned_data["release"]) as path:
            return _loaded(request, actions.add_file(request.user, path, form.cleaned_data["system"]))
    if mesh_form.is_valid():
        with refusals_on(mesh_form), on_disk(mesh_form.cleaned_data["headings"]) as path:
            return _loaded(request, {MESH: actions.add_mesh(request.user, path)})
    listed = Release.objects.annotate(size=Count("concepts")).order_by("pk")
    return render(request, "catalogue/releases.html", {"form": form, "mesh_form": mesh_form, "releases": listed})


def _loaded(request: Request, counts: Mapping[str, int]) -> HttpResponse:
    loaded = ", ".join(f"{count:,} as {system}" for system, count in counts.items())
    messages.success(request, f"Entries loaded: {loaded}. Models that are made from now on use them.")
    return redirect(request.path)
