"""Handing out work so that no two people get the same piece.

An item is one piece of work, such as a flagged patient to review, a chart to code or a question to answer. Whoever
opens it gets a claim on it, which lapses after `CLAIM_LASTS` unless it is renewed. A claim with no `claimed_until` is
held for good, and never lapses, as when a physician has saved a rating. `project_id` is the item's project.

With `savepoint=False`, a function opens a transaction if there is none, and otherwise joins its caller's without the
two queries that a savepoint costs. `of=["self"]` locks only the items' rows, and not those of any joined table.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from ml.errors import InputError
from webapp import locks
from webapp.accounts.models import User
from webapp.audit.actions import record_action
from webapp.review.models import Claimable
from webapp.review.saves import OutOfDateError
from webapp.statements import Statement

CLAIM_LASTS = timedelta(minutes=30)
ItemT = TypeVar("ItemT", bound=Claimable)


def claimable_items(user: User, items: QuerySet[ItemT]) -> QuerySet[ItemT]:
    """Keep the items that the user could claim: those that are unclaimed, theirs already, or whose claim has lapsed."""
    return items.filter(Q(claimed_by=None) | Q(claimed_by=user.pk) | Q(claimed_until__lt=Now()))


def first_unlocked(items: QuerySet[ItemT]) -> QuerySet[ItemT]:
    """Return a query that locks and gives the first of the items that no other transaction has locked."""
    # SQLite ignores the row lock, but its transactions take turns.
    return items.select_for_update(skip_locked=True, of=["self"])[:1]


@transaction.atomic(savepoint=False)
def claim_first(user: User, project_id: int, items: QuerySet[ItemT]) -> ItemT | None:
    """Claim and return the first of the items, which are in order, that no one else holds, if there is one."""
    return _claim_locked(user, project_id, first_unlocked(claimable_items(user, items)))


@transaction.atomic(savepoint=False)
def claim_first_kept(user: User, project_id: int, first: Statement[ItemT]) -> ItemT | None:
    """Do as `claim_first` does, with a kept statement for the `first_unlocked` of the user's `claimable_items`."""
    return _claim_locked(user, project_id, first.instances())


def _claim_locked(user: User, project_id: int, items: Iterable[ItemT]) -> ItemT | None:
    """Claim the item, if there is one, that this transaction has found to be claimable and has locked."""
    for item in items:
        # The database's clock has said that any claim has lapsed, and this machine's must not overrule it.
        if _take_unless_held(user, project_id, item, lapsed_by=item.claimed_until or timezone.now()):
            return item
    return None


@transaction.atomic(savepoint=False)
def claim(user: User, project_id: int, item: Claimable) -> bool:
    """Take or renew the user's claim on the item. Return False if someone else holds it.

    The claim then lasts for `CLAIM_LASTS`, even if it was held for good. `item` is updated to match, and a claim that
    is not a renewal is audited.
    """
    return _take_unless_held(user, project_id, item, lapsed_by=timezone.now())


def _take_unless_held(user: User, project_id: int, item: Claimable, lapsed_by: datetime) -> bool:
    """Do as `claim` does, taking another person's claim to have lapsed if it ends by this time."""
    until = timezone.now() + CLAIM_LASTS
    as_stored = connection.ops.adapt_datetimefield_value
    # One conditional UPDATE both checks and claims, so of two people only one can succeed. Its condition is that of
    # `claimable_items`. It is written out because every save at a desk runs it once or twice.
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {item._meta.db_table} SET claimed_by_id = %s, claimed_until = %s "
            "WHERE id = %s AND (claimed_by_id IS NULL OR claimed_by_id = %s OR claimed_until <= %s)",
            [user.pk, as_stored(until), item.pk, user.pk, as_stored(lapsed_by)],
        )
        was_claimed = cursor.rowcount == 1
    if not was_claimed:
        return False
    is_renewal = item.claimed_by_id == user.pk
    if not is_renewal:
        record_action("work.claim", user, project_id, item)
    item.claimed_by = user
    item.claimed_until = until
    return True


@transaction.atomic(savepoint=False)
def claim_and_drop_others(user: User, project_id: int, item: ItemT, others: QuerySet[ItemT]) -> bool:
    """Claim the item, and give up the user's claims among `others`. Return whether the user got the item."""
    is_claimed = claim(user, project_id, item)
    drop_other_claims(user, item, others)
    return is_claimed


@transaction.atomic(savepoint=False)
def drop_other_claims(user: User, item: ItemT, others: QuerySet[ItemT], also_cleared: Collection[str] = ()) -> None:
    """Give up the user's claims among `others`, apart from the item, so that browsing a queue does not lock it up.

    `also_cleared` names more fields to empty in the rows that are given up.
    """
    # Waiting for a second row could deadlock with a worker that updates both. So a row that another transaction has
    # locked is skipped, and its claim will lapse.
    held_ids = others.filter(claimed_by=user.pk).select_for_update(skip_locked=True, of=["self"]).values_list("pk")
    if ids_to_free := [held_id for (held_id,) in held_ids if held_id != item.pk]:
        cleared = dict.fromkeys(["claimed_by", "claimed_until", *also_cleared])
        type(item)._default_manager.filter(pk__in=ids_to_free).update(**cleared)


def require_claim(user: User, project_id: int, item: Claimable) -> None:
    """Claim the item before a save, or raise `OutOfDateError` if someone else holds it.

    Call it in the save's transaction. It locks the item's row until that ends, and reloads `item` from the database.
    """
    # This lock makes any erasure, or undoing of an import, wait until the transaction ends.
    locks.keep_notes(project_id)
    is_claimed = claim(user, project_id, item)
    # The claim fails both if someone else holds the item and if an earlier erasure or undoing has deleted it.
    # Reloading the item tells which, and who holds it.
    try:
        item.refresh_from_db()
    except ObjectDoesNotExist:
        raise InputError("This patient’s notes are no longer in the project.") from None
    if not is_claimed:
        raise OutOfDateError(f"{item.claimed_by} is working on this now.")


def hand_back_work_of_roles(project_id: int, person: User, roles: Collection[str]) -> None:
    """Hand back the unfinished work of someone who has lost these roles in the project."""
    for model in Claimable.__subclasses__():
        # Each kind of item names the role that works on it, and the lookup that leads to its project.
        if model.role in roles:
            their_items = model._default_manager.filter(claimed_by=person, **{model.project_path: project_id})
            model.take_back(their_items)


def hand_back_open_work(person: User) -> None:
    """Release the person's claims that would lapse anyway, in every project, as they sign out.

    What they hold for good stays theirs. Call it in a transaction, since it locks rows.
    """
    for model in Claimable.__subclasses__():
        lapsing = model._default_manager.filter(claimed_by=person).exclude(claimed_until=None)
        # Waiting could deadlock, so a row that another transaction has locked is skipped. Its claim will lapse.
        ids_to_free = list(lapsing.select_for_update(skip_locked=True, of=["self"]).values_list("pk", flat=True))
        lapsing.filter(pk__in=ids_to_free).update(claimed_by=None, claimed_until=None)
