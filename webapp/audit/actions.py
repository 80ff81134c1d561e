from django.db.models import Model

from webapp.audit.models import Entry


def record(action: str, user: Model | None, project_id: int | None, *subjects: Model) -> None:
    """One row for each subject. Call it in the transaction that makes the change."""
    Entry.objects.bulk_create(
        Entry(
            action=action,
            user_id=user.pk if user else None,
            project_id=project_id,
            subject_type=subject._meta.label_lower,
            subject_id=subject.pk,
        )
        for subject in subjects
    )
