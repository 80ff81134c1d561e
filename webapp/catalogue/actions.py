import hashlib
from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from django.db import transaction

from ml.terminology import concepts, icd10cm, mesh, releases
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


def add_file(user: User, path: Path, system: str = "") -> Counter[str]:
    """All of it or none. The same content twice is stored once. Returns its entries in each code set."""
    require_administrator(user)
    found = releases.read_release(path, system)
    with transaction.atomic():
        for release in found:
            first, last = (date(release.year - 1, 10, 1), date(release.year, 9, 30)) if release.year else (None, None)
            add_release(release.system, _name(release.name, release.concepts), release.concepts, first, last, user)
    return Counter(concept.system for release in found for concept in release.concepts)


def _name(file: str, entries: list[concepts.Concept]) -> str:
    return f"{file[:150]} ({hashlib.sha256(repr(entries).encode()).hexdigest()[:8]})"


def add_mesh(user: User, path: Path) -> int:
    """The same headings twice are stored once. Returns how many the file holds."""
    require_administrator(user)
    headings = mesh.read_mesh(path)
    add_release(MESH, _name(path.name, headings), headings, user=user)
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
        Concept.objects.bulk_create(rows, batch_size=5000, ignore_conflicts=True)
        record("release.add", user, None, release)
