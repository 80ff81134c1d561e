import hashlib
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from django.db import transaction

from ml.terminology import concepts, icd10cm, mesh
from ml.terminology.codes import ICD10CM, MESH
from webapp.accounts.models import User
from webapp.accounts.permissions import require_administrator
from webapp.audit.actions import record
from webapp.catalogue.models import Concept, Release


def install_release() -> None:
    """Loads the ICD-10-CM release that came with the installation, once."""
    if not Release.objects.filter(name=icd10cm.INSTALLED_NAME).exists():
        dates = icd10cm.INSTALLED_FROM, icd10cm.INSTALLED_UNTIL
        add_release(ICD10CM, icd10cm.INSTALLED_NAME, icd10cm.installed_concepts(), *dates)


def add_mesh(user: User, path: Path) -> int:
    """The same headings twice are stored once. Returns how many the file holds."""
    require_administrator(user)
    headings = mesh.read_mesh(path)
    digest = hashlib.sha256(repr(headings).encode()).hexdigest()[:8]
    add_release(MESH, f"MeSH from {path.name[:150]} ({digest})", headings, user=user)
    return len(headings)


@transaction.atomic
def add_release(
    system: str,
    name: str,
    entries: Iterable[concepts.Concept],
    valid_from: date | None = None,
    valid_until: date | None = None,
    user: User | None = None,
) -> None:
    fields = {"system": system, "valid_from": valid_from, "valid_until": valid_until}
    release, created = Release.objects.get_or_create(name=name, defaults=fields)
    if created:
        rows = (
            Concept(
                release=release,
                code=entry.code,
                title=entry.title,
                parent=entry.parent,
                category=entry.category,
                synonyms="\n".join(entry.synonyms),
            )
            for entry in entries
        )
        Concept.objects.bulk_create(rows, batch_size=5000)
        record("release.add", user, None, release)
