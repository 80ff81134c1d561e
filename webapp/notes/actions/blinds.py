"""Setting and lifting blinds. The caller records the audit row for what called for them."""

from collections.abc import Collection

from webapp.notes.models import Blind


def blind(reason: str, user_ids: Collection[int], note_ids: Collection[int]) -> None:
    blinds = (Blind(reason=reason, user_id=user, note_id=note) for user in user_ids for note in note_ids)
    Blind.objects.bulk_create(blinds, batch_size=1000, ignore_conflicts=True)


def lift(reason: str) -> None:
    Blind.objects.filter(reason=reason).delete()
