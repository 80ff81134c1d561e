"""Which charts there are, and whose turn they are.

A chart is an encounter at the coders' desk. It is pending while the model in use has yet to read it.

It is unfinished until a coder finalizes it, and on hold while a coder's question waits for a physician. A step is one
thing that a coder did to it. A claim keeps other coders from editing it. A note is current unless it has been
withdrawn, or replaced by an amended version.
"""

from collections.abc import Collection, Iterator
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.urls import reverse

from coding.models import Chart, CodeDecision, CodingAudit, Finalisation, Step
from webapp import counting
from webapp.accounts.models import Membership, Project, Role, User
from webapp.notes import blinding
from webapp.notes.models import AssignedCode, Note
from webapp.review.claims import claimable_items
from webapp.review.work import WaitingWork

# This matches a chart, or a note, whose encounter was imported with its codes.
CAME_CODED = Exists(AssignedCode.objects.filter(encounter=OuterRef("encounter")))
# This matches a chart that has imported codes and no steps: one that a coder has begun stays at the desk.
# Unlike an OR of the two conditions, nesting them lets PostgreSQL stop at a first page.
NEEDS_NO_CODER = Exists(
    AssignedCode.objects.filter(
        ~Exists(Step.objects.filter(chart=OuterRef(OuterRef("pk")))), encounter=OuterRef("encounter")
    )
)
OLDEST_FIRST = (F("date").asc(nulls_last=True), "pk")
ON_HOLD = Q(question__isnull=False, question__answered_at=None)
_HAS_NOTES = Exists(Note.objects.filter(encounter=OuterRef("encounter"), is_current=True))


def unlisted_notes(project_id: int) -> QuerySet[Note]:
    """Return the current notes that a chart has yet to take in.

    That is the chart of the note's encounter, or that of the encounter which an amendment moved the note out of.
    """
    its_chart = Chart.objects.filter(encounter=OuterRef("encounter"))
    earlier_chart = Chart.objects.filter(encounter=OuterRef("replaces__encounter"))
    # A chart's `newest_note` is the id of the last note that it has taken in, and ids only rise.
    is_behind = Q(newest_note__lt=OuterRef("pk"))
    needs_a_chart = ~CAME_CODED & ~Exists(its_chart)
    return Note.objects.current(project_id).filter(
        needs_a_chart | Exists(its_chart.filter(is_behind)) | Exists(earlier_chart.filter(is_behind))
    )


def without_suggestions(project_id: int) -> QuerySet[Chart]:
    """Return the unfinished charts that are pending, or that the model could not read."""
    # A chart that the model could not read is no longer pending, and has no model as its `version`.
    lacking = Q(is_pending=True) | Q(version=None)
    return Chart.objects.filter(_HAS_NOTES, ~NEEDS_NO_CODER, lacking, project=project_id, finalisation=None)


def pending_charts(project_id: int) -> QuerySet[Chart]:
    """Return the unfinished charts that the model in use has yet to read."""
    return without_suggestions(project_id).filter(is_pending=True)


def with_assumed_setting(project_id: int) -> QuerySet[Chart]:
    """Return the charts that no coder has begun, and whose setting (inpatient or outpatient) is only assumed.

    An earlier Chartsift took a chart for an inpatient's if no note said. Newer charts are judged from their notes'
    words.
    """
    unknown = Chart.objects.filter(project=project_id, noted_setting="", judged_setting="")
    return unknown.filter(saved_sheet={}, finalisation=None)


def next_pending_chart_ids(project_id: int, skipped_ids: Collection[int], most: int) -> list[int]:
    """Return the ids of the charts to suggest for next: those that coders have open, and then the oldest.

    At most `most` are returned. `skipped_ids` are left out, as those charts have been handed to workers already.
    """
    waiting_ids = (
        pending_charts(project_id).exclude(pk__in=skipped_ids).order_by(*OLDEST_FIRST).values_list("pk", flat=True)
    )
    coders = Membership.objects.filter(project=project_id, role=Role.CODER).values("user")
    # The claimed charts get their own query, so that the database reads the few claims and not every pending chart.
    claimed_ids = list(Chart.objects.filter(claimed_by__in=coders).values_list("pk", flat=True))
    open_ids = list(waiting_ids.filter(pk__in=claimed_ids))
    oldest_other_ids = waiting_ids.exclude(pk__in=open_ids)[:most]
    return [*open_ids, *oldest_other_ids][:most]


def has_work(notes: QuerySet[Note], since: datetime) -> bool:
    """Say whether a coder has worked on any of these notes' encounters since that time.

    An import cannot be undone if so. The settings' CHECKS_FOR_WORK names this function.
    """
    return Step.objects.filter(chart__encounter__in=notes.values("encounter"), created_at__gt=since).exists()


def charts(user: User | None, project: Project) -> QuerySet[Chart]:
    """Return the project's charts that have a current note, without those of patients that the user is blinded to.

    A user is blinded to a patient while rating one of their notes, as the codes would give the answer away.
    """
    return blinding.without_hidden_patients(
        Chart.objects.filter(_HAS_NOTES, project=project), user, patient_field="encounter__patient"
    )


def finalised(user: User | None, project: Project) -> QuerySet[Chart]:
    return charts(user, project).filter(finalisation__isnull=False)


def unfinished(user: User, project: Project) -> QuerySet[Chart]:
    """Return the charts that still need a coder, those on hold included."""
    return charts(user, project).filter(~NEEDS_NO_CODER, finalisation=None)


def charts_left_to_code(user: User, project: Project) -> QuerySet[Chart]:
    """Return the unfinished charts that are neither on hold nor being audited."""
    return unfinished(user, project).filter(audit=None).exclude(ON_HOLD)


def queue(user: User, project: Project) -> QuerySet[Chart]:
    """Return the charts to code that no other coder has claimed, oldest first."""
    return claimable_items(user, charts_left_to_code(user, project)).order_by(*OLDEST_FIRST)


def audit_queue(user: User, project: Project) -> QuerySet[Chart]:
    """Return the charts that this coder could audit now, oldest first, with any that is under way before the rest."""
    of_other_coders = charts(user, project).filter(audit__isnull=False).exclude(audit__first__created_by=user)
    under_way_first = F("finalisation").asc(nulls_first=True)
    return claimable_items(user, of_other_coders.exclude(ON_HOLD)).order_by(under_way_first, "pk")


def audits(user: User, project: Project) -> QuerySet[CodingAudit]:
    """Return the project's coding audits, without those of patients that the user is blinded to."""
    return CodingAudit.objects.filter(chart__in=charts(user, project))


def unread_audits(user: User, project: Project) -> QuerySet[CodingAudit]:
    """Return the ended audits of this coder's work that they have yet to read."""
    return audits(user, project).filter(first__created_by=user, reviewed__isnull=False, read_at=None)


def later_than(chart: Chart) -> Q:
    """Match the charts that come after this one, when the oldest go first and the undated last."""
    if chart.date is None:
        return Q(date=None, pk__gt=chart.pk)
    return Q(date__gt=chart.date) | Q(date=chart.date, pk__gt=chart.pk) | Q(date=None)


def work_for_home_page(user: User, project: Project) -> Iterator[WaitingWork]:
    """Yield the coder's queue as an item for their home page, if the project has any chart, and then any audits."""
    if Chart.objects.filter(project=project).exists():
        # "unfiltered" drops any filters that the coder put on their queue, since the count below ignores them.
        url = reverse("coding:next", args=[project.pk], query={"unfiltered": 1})
        yield WaitingWork(
            desk="Code encounters",
            title="Oldest first",
            count_waiting=counting.count_up_to_limit(queue(user, project)),
            unit="encounter",
            verb="to code",
            url=url,
        )
    if count_to_audit := counting.count_up_to_limit(audit_queue(user, project)):
        yield WaitingWork(
            desk="Audit encounters",
            title="Other coders’ work",
            count_waiting=count_to_audit,
            unit="encounter",
            verb="to audit",
            url=reverse("coding:next_audit", args=[project.pk]),
        )
    if count_to_read := counting.count_up_to_limit(unread_audits(user, project)):
        yield WaitingWork(
            desk="Read the audits",
            title="Of your own coding",
            count_waiting=count_to_read,
            unit="audit",
            verb="to read",
            url=reverse("coding:audits", args=[project.pk], query={"show": "unread"}),
        )


def last_finalized_codes(patient_ids: Collection[int]) -> tuple[QuerySet[CodeDecision], str]:
    """Return the codes last signed off for the patients' encounters, and the lookup from one to its encounter.

    They stand while an encounter is reopened or audited, until it is finalized again.
    """
    later = Finalisation.objects.filter(chart=OuterRef("finalisation__chart"), pk__gt=OuterRef("finalisation"))
    assigned = CodeDecision.objects.filter(~Exists(later), position__isnull=False)
    return assigned.filter(finalisation__chart__encounter__patient__in=patient_ids), "finalisation__chart__encounter"
