"""From notes screened to patients enrolled, as a flow diagram's boxes."""

from collections import Counter
from typing import NamedTuple

from django.db.models import Count

from annotation.screening import queries
from annotation.screening.models import Stage
from annotation.studies.models import Study


class Box(NamedTuple):
    """`leaving` and `joining` are those who leave or join on the way to the next box."""

    label: str
    number: int
    leaving: dict[str, int] = {}
    joining: dict[str, int] = {}


def flow(study: Study) -> list[Box]:
    totals = queries.results(study).aggregate(notes=Count("pk"), patients=Count("note__patient", distinct=True))
    everyone = queries.every_candidate(study)
    flagged = everyone.filter(audit_seat=None).aggregate(
        all=Count("pk"),
        cases=Count("pk", filter=queries.IS_CASE),
        asked=Count("pk", filter=queries.WITH_A_PHYSICIAN),
        waiting=Count("pk", filter=queries.UNDECIDED),
    )
    stages = Counter(everyone.filter(queries.IS_CASE).values_list("stage", flat=True))
    approached = stages[Stage.APPROACHED] + stages[Stage.ENROLLED] + stages[Stage.DECLINED]
    not_cases = {
        "Waiting for an abstractor": flagged["waiting"] - flagged["asked"],
        "With a physician": flagged["asked"],
        "Not a case": flagged["all"] - flagged["cases"] - flagged["waiting"],
    }
    by_audit = {
        "Found by an audit": stages.total() - flagged["cases"],
        "In doubt after an audit, and waiting": everyone.filter(queries.UNDECIDED).exclude(audit_seat=None).count(),
    }
    return [
        Box("Notes screened", totals["notes"]),
        Box("Patients screened", totals["patients"], {"Not flagged": max(0, totals["patients"] - flagged["all"])}),
        Box("Patients flagged", flagged["all"], not_cases, {label: n for label, n in by_audit.items() if n}),
        Box(
            "Cases confirmed",
            stages.total(),
            {"Yet to be approached": stages[Stage.ELIGIBLE], "Not eligible": stages[Stage.INELIGIBLE]},
        ),
        Box("Approached", approached, {"Yet to answer": stages[Stage.APPROACHED], "Declined": stages[Stage.DECLINED]}),
        Box("Enrolled", stages[Stage.ENROLLED]),
    ]
