import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_link_version"),
        ("notes", "0009_search_by_project"),
    ]

    operations = [
        migrations.CreateModel(
            name="KeptCounts",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("group", models.CharField(max_length=20)),
                ("subject_id", models.BigIntegerField()),
                ("counts", models.TextField()),
                ("counted_at", models.DateTimeField()),
                ("last_entry", models.BigIntegerField()),
                ("next_count_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.project"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("group", "subject_id"), name="a_subject_counted_once")],
            },
        ),
    ]
