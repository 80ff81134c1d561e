from collections.abc import Collection

from ml.terminology import concepts
from ml.terminology.codes import Code
from webapp.catalogue.models import Concept

# Where releases differ, the newest has the last word.
_OLDEST_FIRST = ("release__valid_from", "release_id")


def terminology() -> concepts.Terminology:
    columns = ("release__system", "code", "title", "parent", "category", "synonyms")
    return concepts.Terminology(
        concepts.Concept(system, code, title, parent, category, tuple(synonyms.splitlines()))
        for system, code, title, parent, category, synonyms in Concept.objects.order_by(*_OLDEST_FIRST)
        .values_list(*columns)
        .iterator()
    )


def titles(codes: Collection[Code]) -> dict[Code, str]:
    """The title of each code, or an empty one where no release holds it."""
    found = Concept.objects.filter(code__in=[code.code for code in codes]).order_by(*_OLDEST_FIRST)
    known = {Code(system, code): title for system, code, title in found.values_list("release__system", "code", "title")}
    return {code: known.get(code, "") for code in codes}
