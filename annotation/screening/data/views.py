"""The lead's pages for getting a study's data out, and for importing a REDCap data dictionary as its form."""

import io

from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils.text import slugify

from annotation.screening.counts import DecidedCounts, counts_of
from annotation.screening.data.dictionary import read_dictionary
from annotation.screening.data.forms import DictionaryUploadForm, InstrumentsForm, digest_of
from annotation.screening.data.redcap_export import redcap_archive
from annotation.screening.data.redcap_import import plan_import
from annotation.screening.data.tidy import tidy_archive
from annotation.screening.form import actions
from annotation.screening.form.abstraction import form_of
from annotation.screening.form.spec import MAX_FIELDS
from annotation.studies.access import study_view
from annotation.studies.models import Study
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.forms import form_for_request, show_refusals_on, upload_on_disk


@study_view(Role.LEAD)
def data_page(request: SignedInRequest, study: Study) -> HttpResponse:
    counted = counts_of(study).counts_visible_to(request.user, DecidedCounts)
    context = {"study": study, "counted": counted, **counted.counts._asdict()}
    return render(request, "screening/data/exports.html", context)


@study_view(Role.LEAD)
def export_redcap(request: SignedInRequest, study: Study) -> FileResponse:
    return _download(redcap_archive(request.user, study), f"{study} for REDCap")


@study_view(Role.LEAD)
def export_tidy(request: SignedInRequest, study: Study) -> FileResponse:
    return _download(tidy_archive(request.user, study), f"{study} data")


@study_view(Role.LEAD)
def import_dictionary(request: SignedInRequest, study: Study) -> HttpResponse:
    """Take a dictionary, show what it would add to the form, and add that once the lead agrees."""
    if "packed_rows" in request.POST:
        return _preview_or_add(request, study, InstrumentsForm(request.POST))
    form = form_for_request(DictionaryUploadForm, request)
    if form.is_valid():
        with show_refusals_on(form), upload_on_disk(form.cleaned_data["file"]) as path:
            return _preview_or_add(request, study, InstrumentsForm.with_all_chosen(read_dictionary(path)))
    return render(request, "screening/data/import.html", {"study": study, "form": form})


def _preview_or_add(request: SignedInRequest, study: Study, form: InstrumentsForm) -> HttpResponse:
    plan = plan_import(study, form.rows, form.chosen_instruments())
    digest = digest_of(plan)
    if request.POST.get("add") == digest and plan.specs:
        with show_refusals_on(form):
            added = actions.add_fields(request.user, study, plan.specs)
            messages.success(request, f"Added {len(added)} field{pluralize(added)} from the dictionary.")
            return redirect("screening:form", study.project_id, study.pk)
    elif "add" in request.POST:
        form.add_error(None, "Nothing was added, as the instruments or the form have changed. Check this new preview.")
    context = {
        "study": study,
        "form": form,
        "plan": plan,
        "digest": digest,
        "room": MAX_FIELDS - len(form_of(study).fields),
        # A template would look up "items" in a defaultdict as a key.
        "left_out": dict(plan.left_out),
        "changed": dict(plan.changed),
    }
    return render(request, "screening/data/preview.html", context)


def _download(archive: io.BytesIO, name: str) -> FileResponse:
    return FileResponse(archive, as_attachment=True, filename=f"{slugify(name)}.zip", content_type="application/zip")
