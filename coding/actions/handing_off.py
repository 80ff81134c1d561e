"""Handing claims to billing. `coding/hand_offs.py` says what a hand-off is."""

from itertools import islice

from django.db import transaction

from coding import hand_offs
from coding.models import ClaimChange, HandedClaim, HandOff
from ml.errors import InputError
from webapp.accounts.actions import lock_project
from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import require_role
from webapp.audit.actions import record_action
from webapp.notes import blinding


@transaction.atomic
def hand_off(user: User, project: Project) -> HandOff:
    """Gather the claims that have changed since the last hand-off. Refuse if none has.

    The hand-off is stored, and can be fetched any number of times, so a failed download loses nothing.
    """
    require_role(user, project.pk, Role.LEAD)
    lock_project(project.pk)
    blinding.require_no_hidden_patients(user, project.pk)
    charts = hand_offs.charts_to_hand_off(user, project)
    signed_off = list(charts.order_by("finalisation").values_list("pk", "finalisation"))
    repeats = hand_offs.find_repeats(charts)
    ready = [(chart_id, finalisation_id) for chart_id, finalisation_id in signed_off if finalisation_id not in repeats]
    voided = list(hand_offs.claims_to_void(user, project).order_by("pk"))
    if not ready and not voided:
        raise InputError("No claim has changed since the last hand-off.")

    new_hand_off = HandOff.objects.create(project=project, created_by=user)
    # Marking the repeats spares every later hand-off from comparing them again.
    for finalisation_id, claim_id in repeats.items():
        HandedClaim.objects.filter(pk=claim_id).update(repeated_by=finalisation_id)
    remaining = iter(ready)
    while batch := dict(islice(remaining, hand_offs.BATCH_SIZE)):
        _add_claims(new_hand_off, batch)
    for claim in voided:
        HandedClaim.objects.filter(pk=claim.pk).update(is_in_force=False)
        new_hand_off.claims.create(finalisation_id=claim.finalisation_id, change=ClaimChange.VOID, is_in_force=False)
    record_action("claims.hand_off", user, project.pk, new_hand_off)
    return new_hand_off


def _add_claims(new_hand_off: HandOff, finalisation_ids: dict[int, int]) -> None:
    """Put these finalisations in force, in place of their charts' earlier ones. The dict's keys are the charts' ids."""
    replaced = hand_offs.claims_in_force(new_hand_off.project).filter(finalisation__chart__in=finalisation_ids)
    chart_ids_billed_before = set(replaced.values_list("finalisation__chart", flat=True))
    replaced.update(is_in_force=False)
    digests = hand_offs.claim_digests(finalisation_ids.values())
    HandedClaim.objects.bulk_create(
        HandedClaim(
            hand_off=new_hand_off,
            finalisation_id=finalisation_id,
            change=ClaimChange.REPLACEMENT if chart_id in chart_ids_billed_before else ClaimChange.NEW,
            is_in_force=True,
            digest=digests[finalisation_id],
        )
        for chart_id, finalisation_id in finalisation_ids.items()
    )
