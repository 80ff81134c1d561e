"""The Criteria page, and the pages on which a lead adds, changes and removes one criterion.

A place, such as "include-1-0", says where a criterion stands. `ml/criteria/editing.py` explains it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from annotation.screening import queries
from annotation.screening.counts import CriteriaPageCounts, counts_of
from annotation.screening.criteria.forms import (
    FORM_BY_KIND,
    JOININGS,
    CriteriaForm,
    CriterionForm,
    GroupingForm,
)
from annotation.screening.criteria.verdicts import CriterionCounts
from annotation.screening.models import setup_of
from annotation.studies.access import study_view
from annotation.studies.models import Study
from ml.criteria import editing
from ml.criteria.criteria import LIST_NAMES, Criteria
from ml.criteria.editing import Place
from ml.criteria.kinds import FLAGGING_KINDS, GroupCriterion, Joining
from ml.criteria.plain_data import CLASS_BY_KIND, kind_of
from webapp.accounts.access import SignedInRequest
from webapp.accounts.models import Role
from webapp.accounts.permissions import OVERSEERS, require_role
from webapp.counting import count_up_to_limit
from webapp.forms import show_refusals_on

_HEADINGS = {"flags": "Flag a patient who has", "include": "Include only those with", "exclude": "Exclude those with"}


class ListedCriterion(NamedTuple):
    """One row of the Criteria page."""

    place: Place
    sentence: str
    counts: CriterionCounts

    @property
    def depth(self) -> int:
        return len(self.place.indexes) - 1


@study_view(*OVERSEERS)
def criteria_page(request: SignedInRequest, study: Study) -> HttpResponse:
    """List the criteria with their counts of patients. Posting the page groups those that are checked."""
    form = GroupingForm(request.POST or None, study)
    if form.is_bound:
        require_role(request.user, study.project_id, Role.LEAD)
    if form.is_valid():
        with show_refusals_on(form):
            places = set(map(Place.parse, request.POST.getlist("checked")))
            joining = Joining(form.cleaned_data["joining"])
            return _save(request, form, partial(editing.with_grouped, places=places, joining=joining))

    counted = counts_of(study).counts_to_show(CriteriaPageCounts)
    counts = counted.counts
    placed = list(editing.every_place(study.parsed_criteria))
    if counts.revision != study.revision:
        # Those are counts of other criteria, or other flags. Screening starts again from none.
        counts = CriteriaPageCounts([CriterionCounts()] * len(placed), 0, is_screening=True, revision=study.revision)
    definitions = study.value_definitions
    rows_by_list: dict[str, list[ListedCriterion]] = {name: [] for name in LIST_NAMES}
    for (place, criterion), its_counts in zip(placed, counts.criteria, strict=True):
        sentence = criterion.heading if isinstance(criterion, GroupCriterion) else criterion.sentence(definitions)
        rows_by_list[place.list_name].append(ListedCriterion(place, sentence, its_counts))
    context = {
        "study": study,
        "form": form,
        "joinings": JOININGS,
        "lists": [(name, _HEADINGS[name], rows, _kinds_to_add(study, name)) for name, rows in rows_by_list.items()],
        "flagged": counts.flagged,
        "ruled_out": count_up_to_limit(queries.ruled_out(request.user, study)),
        "counted": counted,
        "is_screening": counts.is_screening,
        "is_paused": setup_of(study).is_paused,
    }
    return render(request, "screening/criteria.html", context)


@study_view(Role.LEAD)
def add_criterion(request: SignedInRequest, study: Study) -> HttpResponse:
    """Add a criterion of the `kind` in the address, to the list or group at its place `to`."""
    parent = Place.parse(request.GET.get("to", ""))
    kind = request.GET.get("kind", "")
    if kind not in _kinds_to_add(study, parent.list_name):
        raise Http404
    form = FORM_BY_KIND[kind](request.POST or None, study)
    if form.is_valid():
        with show_refusals_on(form):
            return _save(request, form, lambda criteria: editing.with_added(criteria, parent, form.criterion()))
    group = editing.criterion_at(study.parsed_criteria, parent) if parent.indexes else None
    context = {"group": group.sentence(study.value_definitions) if group else ""}
    return _criterion_page(request, form, parent, context)


@study_view(Role.LEAD)
def change_criterion(request: SignedInRequest, study: Study) -> HttpResponse:
    """Change or remove the criterion at the place `at` in the address. A group can also be taken apart."""
    place = Place.parse(request.GET.get("at", ""))
    criterion = editing.criterion_at(study.parsed_criteria, place)
    form = FORM_BY_KIND[kind_of(criterion)](request.POST or None, study, criterion)
    if "remove" in request.POST or "ungroup" in request.POST:
        kept = criterion.members if "ungroup" in request.POST and isinstance(criterion, GroupCriterion) else ()
        # What is typed in the fields does not matter here. A refusal is shown on a page of its own.
        removal = CriteriaForm(request.POST, study)
        if removal.is_valid():
            return _save(request, removal, lambda criteria: editing.with_replaced(criteria, place, *kept))
    if form.is_valid():
        with show_refusals_on(form):
            return _save(request, form, lambda criteria: editing.with_replaced(criteria, place, form.criterion()))
    context = {
        "saved": criterion.sentence(study.value_definitions),
        "kinds": _kinds_to_add(study, place.list_name) if isinstance(criterion, GroupCriterion) else {},
    }
    return _criterion_page(request, form, place, context)


def _save(request: SignedInRequest, form: CriteriaForm, change: Callable[[Criteria], Criteria]) -> HttpResponse:
    form.save(request.user, change)
    messages.success(request, "Saved the criteria. The notes are screened again, and every decision is kept.")
    return redirect("screening:criteria", form.study.project_id, form.study.pk)


def _criterion_page(request: SignedInRequest, form: CriterionForm, place: Place, more: dict[str, Any]) -> HttpResponse:
    context = {"study": form.study, "form": form, "place": place, "heading": _HEADINGS[place.list_name]}
    return render(request, "screening/criterion.html", context | more)


def _kinds_to_add(study: Study, list_name: str) -> dict[str, str]:
    """Return the title of each kind of criterion that the list can be given. A group is made of existing ones."""
    kinds = [kind for kind, form in FORM_BY_KIND.items() if form.title]
    if list_name == "flags":
        kinds = [kind for kind in kinds if CLASS_BY_KIND[kind] in FLAGGING_KINDS]
    if not Study.objects.filter(project=study.project_id).exclude(pk=study.pk).exists():
        kinds.remove("cases")
    return {kind: FORM_BY_KIND[kind].title for kind in kinds}
