"""Keeping what an abstractor has filled in and not yet saved, so that it is there when they come back.

A draft belongs to one person, and no one else ever sees it. Its `desk` says which of the abstractors' desks it was
typed at, such as "review". It holds the page's inputs as they were typed, right or wrong.
"""

from collections.abc import Collection

from django.db import transaction
from django.db.models import F, Q
from django.utils.datastructures import MultiValueDict

from annotation.screening.form.abstraction import Posted
from annotation.screening.models import Finding, FormDraft
from annotation.studies.models import Study
from ml.errors import InputError
from webapp import locks
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require_role
from webapp.notes.models import Note, Patient

_OTHER_INPUTS = ("onset", "reason", "rejection_reason")


@transaction.atomic
def keep_draft(user: User, study: Study, patient_id: int, desk: str, posted: Posted) -> None:
    """Store a page's inputs, in place of this person's last draft there. Its `after` is the finding that it showed."""
    require_role(user, study.project_id, Role.ABSTRACTOR)
    locks.keep_notes(study.project_id)
    if not Patient.objects.filter(pk=patient_id, project=study.project_id).exists():
        raise InputError("This patient’s notes are no longer in the project.")
    inputs = {
        # PostgreSQL cannot store the null character.
        name: [typed.replace("\0", "") for typed in posted.getlist(name)]
        for name in posted
        if name.isidentifier() and (name.startswith("field_") or name in _OTHER_INPUTS)
    }
    defaults = {"inputs": inputs, "after": posted.get("after", "")[:20].replace("\0", "")}
    FormDraft.objects.update_or_create(user=user, study=study, patient_id=patient_id, desk=desk, defaults=defaults)


def find_draft(user: User, study: Study, patient_id: int, desk: str, last: Finding | None) -> Posted | None:
    """Return this person's draft, unless a finding has been saved since it was typed. `last` is the latest one.

    A draft about a patient who has been merged into this one counts too, if this one has none. It is not moved, so
    undoing the merge gives it back.
    """
    drafts = FormDraft.objects.filter(user=user, study=study, desk=desk, after=str(last.pk) if last else "")
    drafts = drafts.filter(Q(patient=patient_id) | Q(patient__merged_into=patient_id))
    draft = drafts.order_by(F("patient__merged_into").asc(nulls_first=True), "-pk").first()
    return MultiValueDict(draft.inputs) if draft else None


def discard_draft(user: User, study: Study, patient_id: int, desk: str) -> None:
    FormDraft.objects.filter(user=user, study=study, patient=patient_id, desk=desk).delete()


def erase_drafts_about(notes: Collection[Note]) -> None:
    """Delete the drafts that may quote these notes, which may once have been filed under a patient who stays."""
    patients = Patient.objects.filter(pk__in={note.patient_id for note in notes})
    # After a merge, the survivor's form opens on the decision that was made on these notes.
    FormDraft.objects.filter(Q(patient__in=patients) | Q(patient__in=patients.values("merged_into"))).delete()
