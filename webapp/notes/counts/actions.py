"""Counting a subject, such as a study, and asking a worker to.

Kept counts are only worked out from other rows, so storing them needs no role and adds no row to the audit log.
"""

import json
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from django.utils.module_loading import import_string

from webapp import locks
from webapp.audit.models import Entry
from webapp.jobs import actions as jobs
from webapp.jobs.models import Job
from webapp.jobs.runner import Run
from webapp.notes.counts.groups import CountGroup
from webapp.notes.counts.staleness import RECOUNT_KIND
from webapp.notes.models import KeptCounts

# After a count, this many times its length must pass before the next. So a watched page cannot keep a worker busy.
_REST_BETWEEN_COUNTS = 5
_RETRY_AFTER = timedelta(minutes=5)


def recount(group: CountGroup, project_id: int, subject_id: int) -> KeptCounts:
    """Count the subject, and store that. Call it outside a transaction, or no one can work while it counts."""
    with transaction.atomic():
        # A change that is under way may have logged a row that is not yet to be seen, so this may wait for it.
        subject = group.load_subject(subject_id)
        last_entry = Entry.objects.aggregate(last=Max("pk", default=0))["last"]
    began = timezone.now()
    counts = json.dumps({kind.__name__: kind.of(subject) for kind in group.kinds})
    ended = timezone.now()
    fields = {
        "project_id": project_id,
        "counts": counts,
        "counted_at": began,
        "last_entry": last_entry,
        "next_count_at": ended + (ended - began) * _REST_BETWEEN_COUNTS,
    }
    kept, _ = KeptCounts.objects.update_or_create(group=group.name, subject_id=subject_id, defaults=fields)
    return kept


def start_recount_if_due(kept: KeptCounts) -> None:
    """Have a worker count the subject again, unless one has been asked to, or the last count was too recent."""
    now = timezone.now()
    if now < kept.next_count_at:
        return
    parameters = {"group": kept.group, "subject": kept.subject_id}
    with locks.notes_kept(kept.project_id):
        # Of two requests at once, only one changes the row. If its job fails, the time comes round again.
        due = KeptCounts.objects.filter(pk=kept.pk, next_count_at__lte=now)
        is_due = due.update(next_count_at=now + _RETRY_AFTER)
        if is_due and not Job.objects.filter(kind=RECOUNT_KIND, parameters=parameters).under_way().exists():
            jobs.start(None, kept.project, RECOUNT_KIND, "Count again for the lead’s pages", parameters=parameters)


def recount_as_a_job(run: Run) -> None:
    parameters = run.job.parameters
    recount(import_string(settings.KEPT_COUNTS[parameters["group"]]), run.job.project.pk, parameters["subject"])
    # An empty summary keeps the job off the Jobs page.
    run.finish(summary="")
