"""Which claims billing has, and which it has yet to be given.

A claim is an encounter's finalized codes, and so is one `Finalisation`. A hand-off gives billing every claim that has
changed since the hand-off before. A handed claim is in force until a later hand-off replaces or voids it. A repeat is
a later sign-off that says just what the claim in force does, as when a note was amended and no code changed.
"""

import hashlib
import json
from collections.abc import Collection
from itertools import islice

from django.db.models import Exists, OuterRef, QuerySet

from coding import queries
from coding.coded_set import CodedSet, read_coded_sets
from coding.models import Chart, Finalisation, HandedClaim
from webapp.accounts.models import Project, User
from webapp.notes import blinding
from webapp.notes.models import Note

BATCH_SIZE = 500
_IN_FORCE = HandedClaim.objects.filter(is_in_force=True)


def charts_to_hand_off(user: User | None, project: Project) -> QuerySet[Chart]:
    """Return the finalized charts whose sign-off no hand-off has dealt with, repeats included.

    One that waits for an audit goes once that has ended.
    """
    return _not_dealt_with(queries.finalised(user, project)).filter(audit=None)


def charts_held_for_audit(user: User | None, project: Project) -> QuerySet[Chart]:
    """Return the charts that a hand-off would take, but for an audit that is waiting or under way."""
    return _not_dealt_with(queries.charts(user, project).filter(audit__isnull=False), "audit__first")


def _not_dealt_with(charts: QuerySet[Chart], sign_off: str = "finalisation") -> QuerySet[Chart]:
    """Leave out the charts whose sign-off billing has. `sign_off` is the lookup from a chart to that."""
    was_handed_off = Exists(_IN_FORCE.filter(finalisation=OuterRef(sign_off)))
    is_a_known_repeat = Exists(_IN_FORCE.filter(repeated_by=OuterRef(sign_off)))
    return charts.filter(~was_handed_off, ~is_a_known_repeat)


def find_repeats(charts: QuerySet[Chart]) -> dict[int, int]:
    """Return the ids of these charts' sign-offs that are repeats, each with the id of the claim that it repeats."""
    billed_before = _IN_FORCE.filter(finalisation__chart__in=charts)
    remaining = iter(billed_before.values_list("finalisation__chart__finalisation", "pk", "digest"))
    repeats = {}
    while batch := list(islice(remaining, BATCH_SIZE)):
        digests = claim_digests([finalisation_id for finalisation_id, _, _ in batch])
        for finalisation_id, claim_id, handed_digest in batch:
            if digests.get(finalisation_id) == handed_digest:
                repeats[finalisation_id] = claim_id
    return repeats


def claim_digests(finalisation_ids: Collection[int]) -> dict[int, str]:
    """Return a hash of what each of these sign-offs would tell billing, by its id. Who signed it is no part of that."""
    rows = Finalisation.objects.filter(pk__in=finalisation_ids).select_related("chart__encounter__patient")
    finalisations = list(rows.defer("chart__saved_sheet"))
    coded_sets = read_coded_sets(finalisations)
    return {each.pk: _digest_of_claim(each.chart, coded_sets[each.pk]) for each in finalisations}


def _digest_of_claim(chart: Chart, coded: CodedSet) -> str:
    encounter = chart.encounter
    who = [encounter.identifier, encounter.patient.identifier, chart.age, chart.sex]
    stay = [coded.setting, encounter.admitted, coded.date, coded.disposition, coded.admitting_diagnosis]
    return hashlib.sha256(json.dumps([who, stay, coded.codes], default=str).encode()).hexdigest()


def claims_in_force(project: Project) -> QuerySet[HandedClaim]:
    return _IN_FORCE.filter(hand_off__project=project)


def claims_to_void(user: User | None, project: Project) -> QuerySet[HandedClaim]:
    """Return the claims in force whose encounters have no note left."""
    current_notes = Note.objects.filter(encounter=OuterRef("finalisation__chart__encounter"), is_current=True)
    without_notes = claims_in_force(project).filter(~Exists(current_notes))
    return blinding.without_hidden_patients(without_notes, user, "finalisation__chart__encounter__patient")


def visible_finalisations(user: User, project: Project) -> QuerySet[Finalisation]:
    """Return every sign-off in the project, standing or not, without those of patients that the user is blinded to."""
    finalisations = Finalisation.objects.filter(chart__project=project)
    return blinding.without_hidden_patients(finalisations, user, "chart__encounter__patient")
