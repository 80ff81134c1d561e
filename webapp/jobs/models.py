"""Background jobs, the chunks that some of them are split into, and the workers that run them."""

from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from webapp.accounts.models import Project, User

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Cursor = TypeVar("Cursor", bound="DataclassInstance")


class JobStatus(models.TextChoices):
    QUEUED = "queued", "Waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled", "Canceled"


class FailureCause(models.TextChoices):
    """Why a job failed. Code goes by this, and people read the job's message."""

    REFUSED = "refused"  # The job raised an InputError.
    DISK_FULL = "disk_full"
    DATABASE_DOWN = "database_down"
    OUT_OF_MEMORY = "out_of_memory"
    WORKER_STOPPED = "worker_stopped"
    UNEXPECTED = "unexpected"


UNDER_WAY = (JobStatus.QUEUED, JobStatus.RUNNING)
HEARTBEAT = timedelta(seconds=10)
# Before this share of a job is done, its pace says little about the rest.
_LEAST_SHARE_FOR_AN_ESTIMATE = 0.02


class LeasedWork(models.Model):
    """Work that one worker holds at a time. The worker renews a lease, which runs out if the worker dies."""

    token = models.UUIDField(null=True)  # The holder made it up, and needs it to save anything.
    lease_until = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)  # It counts the tries since the last saved progress.
    sent_at = models.DateTimeField(default=timezone.now)  # This is when the broker was last told of it.

    class Meta:
        abstract = True


class JobQuerySet(models.QuerySet["Job"]):
    def under_way(self) -> "JobQuerySet":
        return self.filter(status__in=UNDER_WAY)

    def waiting_for_chunks(self) -> "JobQuerySet":
        """Keep the jobs that no worker holds, because their work is out in chunks."""
        return self.filter(status=JobStatus.RUNNING, token=None)

    def needing_attention(self, *kinds: str) -> list["Job"]:
        """Return the jobs of these kinds that are under way, and then each kind's last one if it failed."""
        last_ended = [self.filter(kind=kind).exclude(status__in=UNDER_WAY).last() for kind in kinds]
        failed = [job for job in last_ended if job and job.status == JobStatus.FAILED]
        return [*self.filter(kind__in=kinds).under_way().order_by("pk"), *failed]

    def worth_showing(self) -> "JobQuerySet":
        """Put the newest first, and leave out the routine jobs, which finish with an empty message."""
        return self.exclude(status=JobStatus.DONE, message="").order_by("-pk")


class Job(LeasedWork):
    """A piece of background work. This row holds all of its state, and a broker's message carries only its id."""

    # A job of the whole site, such as loading a release, has no project. Only that kind's own code meets such a job, so
    # the type leaves None out. That spares every other kind a check, if it reads `project.pk` and not `project_id`.
    project: "models.ForeignKey[Project | None, Project]" = models.ForeignKey(  # type: ignore[assignment]
        Project, models.CASCADE, null=True, related_name="+"
    )
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    kind = models.CharField(max_length=40)  # This is a key of JOB_KINDS in the settings.
    title = models.CharField(max_length=300)
    parameters = models.JSONField(default=dict)
    workspace = models.CharField(max_length=40, blank=True)  # It names the job's uploads and scratch folder.
    outcome_url = models.CharField(max_length=200, blank=True)  # The job's page leads here once the job is done.

    status = models.CharField(max_length=20, choices=JobStatus, default=JobStatus.QUEUED, db_index=True)
    failure_cause = models.CharField(max_length=20, choices=FailureCause, blank=True)
    share_done = models.FloatField(default=0)
    message = models.TextField(blank=True)  # It says what is happening, what came of it, or why it failed.
    cursor = models.JSONField(default=dict)  # It says where to go on from. Read it with `cursor_as`.

    # A job that is done in chunks counts its items here. The items that failed are among those done.
    items_done = models.PositiveIntegerField(default=0)
    items_failed = models.PositiveIntegerField(default=0)
    items_expected = models.PositiveIntegerField(default=0)

    created_at = models.DateTimeField(auto_now_add=True)
    moved_at = models.DateTimeField(default=timezone.now)  # This is when it was last taken up, or made progress.
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return reverse("jobs:job", args=[self.project_id, self.pk])

    def cursor_as(self, cursor_type: type[Cursor]) -> Cursor:
        """Return the cursor, the job's saved place in its work, as this dataclass. Unsaved fields take defaults."""
        saved = {field.name: self.cursor[field.name] for field in fields(cursor_type) if field.name in self.cursor}
        return cursor_type(**saved)

    @property
    def queue(self) -> str:
        return settings.JOB_KINDS[self.kind].queue

    @property
    def is_under_way(self) -> bool:
        return self.status in UNDER_WAY

    @property
    def scratch(self) -> Path:
        """Return a folder on this machine for files that the job needs again after a restart."""
        return scratch_root() / self.workspace

    @property
    def seconds_left(self) -> float | None:
        """Estimate the time left from the pace so far, or return None if there is no telling."""
        if not (self.is_under_way and self.started_at and self.share_done >= _LEAST_SHARE_FOR_AN_ESTIMATE):
            return None
        seconds_so_far = (timezone.now() - self.started_at).total_seconds()
        return seconds_so_far * (1 - self.share_done) / self.share_done


class Chunk(LeasedWork):
    """A part of a job that any worker of its queue may do. The row is deleted once it is done."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
    item_ids = models.JSONField()  # These are the ids of the rows to work on, such as notes.


class DisposableFolder(models.Model):
    """A stored folder that is to be removed, unless the worker that is filling it decides to keep it."""

    name = models.CharField(max_length=100)
    job_token = models.UUIDField(null=True)  # The folder is left alone while a job is held with this token.


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        """Keep the workers that have reported within three heartbeats. A running one reports at each."""
        return self.filter(seen_at__gt=timezone.now() - 3 * HEARTBEAT)


class Worker(models.Model):
    """A worker's report that it is running.

    Celery's pings would not do, since a worker runs its job in its main thread and cannot answer them meanwhile.
    """

    queue = models.CharField(max_length=20)
    machine = models.CharField(max_length=255)
    process = models.PositiveIntegerField()
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()


def uploads_folder(workspace: str) -> str:
    """Return the path, within the site's storage, of the files that were uploaded for a job with this workspace."""
    return f"uploads/{workspace}"


def scratch_root() -> Path:
    return settings.HOME / "work"
