from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

_CAUSES_BY_MESSAGE = {
    "The server’s disk is full. Ask the operator to free some space, then try again.": "disk_full",
    "The database is busy or cannot be reached. Try again in a minute.": "database_down",
}


def bring_jobs_up_to_date(apps: Any, schema_editor: Any) -> None:
    """Mark the jobs that an outage failed, which are retried, and have unfinished shared jobs list their work anew."""
    jobs = apps.get_model("jobs", "Job").objects
    for message, cause in _CAUSES_BY_MESSAGE.items():
        jobs.filter(status="failed", message=message).update(failure_cause=cause)
    for job in jobs.filter(kind__in=["screen", "suggest"], status__in=["queued", "running"]):
        jobs.filter(pk=job.pk).update(
            cursor={}, items_done=job.cursor.get("done", 0), items_failed=job.cursor.get("failed", 0)
        )


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_american_spelling"),
    ]

    operations = [
        migrations.CreateModel(
            name="DisposableFolder",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("job_token", models.UUIDField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="failure_cause",
            field=models.CharField(
                blank=True,
                choices=[
                    ("refused", "Refused"),
                    ("disk_full", "Disk Full"),
                    ("database_down", "Database Down"),
                    ("out_of_memory", "Out Of Memory"),
                    ("worker_stopped", "Worker Stopped"),
                    ("unexpected", "Unexpected"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="items_done",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="items_expected",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="items_failed",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("sent_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("item_ids", models.JSONField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="jobs.job"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RunPython(bring_jobs_up_to_date, migrations.RunPython.noop),
    ]
