from collections.abc import Iterable
from datetime import date

from django.db import transaction

from ml.terminology import concepts, icd10cm
from ml.terminology.codes import ICD10CM
from webapp.audit.actions import record
from webapp.catalogue.models import Concept, Release


def install_release() -> None:
    """Loads the ICD-10-CM release that came with the installation, once."""
    if not Release.objects.filter(name=icd10cm.INSTALLED_NAME).exists():
        dates = icd10cm.INSTALLED_FROM, icd10cm.INSTALLED_UNTIL
        add_release(ICD10CM, icd10cm.INSTALLED_NAME, icd10cm.installed_concepts(), *dates)


@transaction.atomic
def add_release(
    system: str,
    name: str,
    entries: Iterable[concepts.Concept],
    valid_from: date | None = None,
    valid_until: date | None = None,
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
        record("release.add", None, None, release)
