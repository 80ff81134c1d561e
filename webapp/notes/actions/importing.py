"""Asking for an import, from the page or the command line."""

from collections.abc import Sequence
from pathlib import Path

from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from webapp.accounts.models import Project, Role, User
from webapp.accounts.permissions import require
from webapp.jobs import actions as jobs
from webapp.notes.models import Import


@transaction.atomic
def create_import(
    user: User | None,
    project: Project,
    notes: Sequence[Path],
    codes: Path | None = None,
    *,
    date_order: str = "",
    system: str = "",
    workspace: str = "",
) -> Import:
    """An import whose job the caller then sends to a worker, or runs itself."""
    require(user, project.pk, Role.LEAD)
    parameters = {
        "notes": [str(path.absolute()) for path in notes],
        "codes": codes and str(codes.absolute()),
        "date_order": date_order,
        "system": system,
    }
    title = "Import " + ", ".join(path.name for path in [*notes, codes] if path)
    job = jobs.create(user, project, "import", title, parameters=parameters, workspace=workspace)
    source = Import.objects.create(project=project, job=job)
    job.outcome_url = source.get_absolute_url()
    job.save(update_fields=["outcome_url"])
    return source


def upload(
    user: User, project: Project, notes: UploadedFile | None, codes: UploadedFile | None, **options: str
) -> Import:
    with jobs.new_workspace() as folder:
        storage = FileSystemStorage(folder, file_permissions_mode=0o600)
        notes_path, codes_path = (folder / storage.save(f.name, f) if f else None for f in (notes, codes))
        paths = [notes_path] if notes_path else []
        source = create_import(user, project, paths, codes_path, workspace=folder.name, **options)
    jobs.send(source.job)
    return source


def process_notes(project: Project) -> None:
    """Has each desk take up the notes that lack a result from its active model."""
    for kind, title in settings.JOBS_FOR_NEW_NOTES.items():
        jobs.start_once(None, project, kind, title)
