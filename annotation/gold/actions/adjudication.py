from django.core.exceptions import PermissionDenied
from django.db import transaction

from annotation.gold import results, visibility
from annotation.gold.actions.rounds import require_physician
from annotation.gold.models import RULINGS, Round, RoundKind, Ruling, SampledNote
from ml.errors import InputError
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require
from webapp.audit.actions import record


@transaction.atomic
def name_adjudicator(user: User, round: Round, person: User) -> None:
    require(user, round.study.project_id, Role.LEAD)
    require_physician(person, round)
    if round.kind == RoundKind.PRACTICE:
        raise InputError("A practice round makes no gold set, so it needs no adjudicator.")
    round.adjudicator = person
    round.save(update_fields=["adjudicator"])
    record("round.name_adjudicator", user, round.study.project_id, round, person)


@transaction.atomic
def rule(user: User, sampled: SampledNote, label: str, reason: str) -> Ruling:
    """The ratings stay as they are. The same ruling sent twice is saved once."""
    round = sampled.round
    require(user, round.study.project_id, Role.PHYSICIAN)
    if not visibility.may_adjudicate(user, round):
        raise PermissionDenied
    if label not in RULINGS or not reason.strip():
        raise InputError("Give a reason with your ruling.")
    sampled.refresh_from_db(from_queryset=SampledNote.objects.select_for_update(no_key=True))
    if not results.rated_note(sampled).is_disputed:
        raise InputError("Only a fully rated note without complete agreement takes a ruling.")
    last = sampled.ruling
    if last is None or (last.label, last.reason, last.created_by_id) != (label, reason, user.pk):
        last = sampled.ruling = sampled.rulings.create(label=label, reason=reason, created_by=user)
        sampled.save(update_fields=["ruling"])
        record("ruling.save", user, round.study.project_id, last)
    return last
