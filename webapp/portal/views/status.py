"""Whether the site is working: a check for monitors to call, and the administrator's status page."""

import shutil
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from webapp.accounts.access import SignedInRequest, administrator_view
from webapp.accounts.models import Project
from webapp.audit.models import Entry
from webapp.catalogue.notices import terminology_notices
from webapp.jobs import health
from webapp.jobs.models import Job, JobStatus

_LOW_SPACE_BYTES = 2 * 10**9


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    """Answer "ok" if the database can be reached, and otherwise a 503."""
    try:
        Project.objects.exists()
    except Error:
        return HttpResponse("The database cannot be reached.", status=503, content_type="text/plain")
    return HttpResponse("ok", content_type="text/plain")


@administrator_view
def status(request: SignedInRequest) -> HttpResponse:
    """Show the queues and their workers, jobs that are stuck or have failed, the free space and the last backup.

    The page names a job only by its kind, since its title or the reason that it failed may name a patient's file.
    An email's reason is shown, as it names no one and is usually the operator's to mend.
    """
    queues = health.queues()
    free_bytes = shutil.disk_usage(settings.HOME).free
    failed_jobs = Job.objects.filter(status=JobStatus.FAILED, ended_at__gt=timezone.now() - timedelta(days=7))
    context = {
        "queues": queues,
        "stuck": [job_and_reason for queue in queues for job_and_reason in queue.stuck()],
        "failed": failed_jobs.select_related("project").order_by("-ended_at")[:20],
        "broker_answers": health.broker_answers(),
        "database": connection.display_name,
        "free_bytes": free_bytes,
        "is_low_on_space": free_bytes < _LOW_SPACE_BYTES,
        "terminology_notices": terminology_notices(),
        "last_backup": Entry.objects.filter(action="site.back_up").last(),
    }
    return render(request, "portal/status.html", context)
