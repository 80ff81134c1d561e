from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render

from webapp.accounts.access import Request
from webapp.accounts.permissions import require_administrator
from webapp.catalogue import actions
from webapp.catalogue.models import Release
from webapp.forms import on_disk, refusals_on, submitted, table_field


class MeshForm(forms.Form):
    file = table_field(
        "MeSH file",
        "A table of id, heading and entry terms, with | between the terms. It may be gzipped.",
        required=True,
        max_bytes=100_000_000,
    )


def releases(request: Request) -> HttpResponse:
    require_administrator(request.user)
    form = submitted(MeshForm, request)
    if form.is_valid():
        with refusals_on(form), on_disk(form.cleaned_data["file"]) as path:
            count = actions.add_mesh(request.user, path)
            messages.success(request, f"Headings loaded: {count:,}. Classifiers that are trained from now on use them.")
            return redirect(request.path)
    listed = Release.objects.annotate(size=Count("concepts")).order_by("pk")
    return render(request, "catalogue/releases.html", {"form": form, "releases": listed})
