"""Whether kept counts have fallen behind. In doubt they have, which costs only a recount.

Every write adds a row to the audit log, so no action has to remember the counts. The exceptions are a few jobs, which
are logged when they start and go on changing things.
"""

from django.db.models import Q

from webapp.audit.models import Entry
from webapp.jobs.models import Job
from webapp.notes import readings
from webapp.notes.models import KeptCounts

RECOUNT_KIND = "recount"
_ACTIONS_THAT_CHANGE_NO_COUNT = [*readings.ACTIONS, f"job.start.{RECOUNT_KIND}"]
_JOBS_THAT_CHANGE_COUNTS = ["import", "undo_import", "screen", "recheck"]
# The log has no index by project, so only this many of the site's later rows are looked through.
_MOST_ENTRIES_SEARCHED = 5000


def is_behind(kept: KeptCounts) -> bool:
    """Say whether anything that could change a count has happened in the project since the counting began."""
    is_a_change = Q(project_id=kept.project_id) & ~Q(action__in=_ACTIONS_THAT_CHANGE_NO_COUNT)
    is_past_the_search = Q(pk__gt=kept.last_entry + _MOST_ENTRIES_SEARCHED)
    # The order makes the database walk the later rows, and stop at the first that fits.
    if Entry.objects.filter(is_a_change | is_past_the_search, pk__gt=kept.last_entry).order_by("pk").first():
        return True
    has_worked_since = Q(moved_at__gte=kept.counted_at) | Q(ended_at__gte=kept.counted_at)
    return Job.objects.filter(has_worked_since, project=kept.project_id, kind__in=_JOBS_THAT_CHANGE_COUNTS).exists()
