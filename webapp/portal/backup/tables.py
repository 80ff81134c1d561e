"""Writing tables as lines of JSON and loading them again. The lines are the same whichever database wrote them."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models, transaction

from webapp import bulk

# A backup leaves out the models whose labels start with these: sign-ins, and what the site makes again by itself. It
# leaves out the search index too, which is no model's table, and which a job fills again.
_LEFT_OUT_PREFIXES = (
    "auth.",
    "axes.",
    "contenttypes.",
    "sessions.",
    "jobs.worker",
    "notes.indexmark",
    "notes.keptcounts",
    "screening.keptfeatures",
)
# The values of these fields must be converted from their JSON form before the database will take them.
_FIELDS_TO_CONVERT = (models.BinaryField, models.DateField, models.JSONField, models.UUIDField)
_BATCH_SIZE = 500


def models_to_back_up(apps: Apps) -> dict[str, Any]:
    """Return the models that a backup holds, by the name of each one's table.

    `apps` is Django's registry of models: this release's, or that of an earlier migration.
    """
    all_models = apps.get_models(include_auto_created=True)
    return {
        model._meta.db_table: model
        for model in all_models
        if not model._meta.label_lower.startswith(_LEFT_OUT_PREFIXES)
    }


@contextmanager
def snapshot() -> Iterator[None]:
    """Run a block in which every query sees the database as it was at one moment, while no writer has to wait."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield
        else:
            # `atomic` would take SQLite's one write lock.
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def lines_of(model: Any) -> Iterator[bytes]:
    """Yield the model's table as lines of JSON: a list of its fields' names, and then a list of values for each row."""
    field_names = [field.name for field in model._meta.concrete_fields]
    yield _json_line(field_names)
    # The base manager finds every row, whatever a model's own manager leaves out.
    rows = model._base_manager.order_by("pk").values_list(*field_names)
    yield from map(_json_line, rows.iterator(_BATCH_SIZE))


def load(model: Any, lines: Iterable[bytes], last_id: int) -> None:
    """Fill the model's empty table from what `lines_of` wrote. Rows that are added later get ids above `last_id`."""
    rows = map(json.loads, lines)
    field_names = next(rows)
    fields = [model._meta.get_field(name) for name in field_names]
    fields_to_convert = {column: field for column, field in enumerate(fields) if isinstance(field, _FIELDS_TO_CONVERT)}
    while batch := list(islice(rows, _BATCH_SIZE)):
        for row in batch:
            for column, field in fields_to_convert.items():
                row[column] = field.get_db_prep_save(field.to_python(row[column]), connection)
        bulk.insert(model, [field.name for field in fields], batch)
    if last_id:
        _set_last_id(model._meta.db_table, last_id)


def last_id(table: str) -> int:
    """Return the highest id that the table has ever given, even to a row since deleted, or 0 if it has given none.

    If an erased patient's id were given again after a restore, the audit log would name the wrong patient.
    """
    sql = {
        "sqlite": "SELECT max(seq) FROM sqlite_sequence WHERE name = %s",
        "postgresql": "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id')::regclass)",
    }
    with connection.cursor() as cursor:
        cursor.execute(sql[connection.vendor], [table])
        return cursor.fetchone()[0] or 0


def drop_all() -> None:
    """Drop all of Chartsift's tables, including the record of migrations and the search index. Any others stay."""
    our_tables = {*connection.introspection.django_table_names(), "django_migrations", "notes_search"}
    with connection.cursor() as cursor:
        for table in our_tables & set(connection.introspection.table_names()):
            # This is the database's own form of DROP TABLE, which on PostgreSQL adds CASCADE.
            cursor.execute(connection.SchemaEditorClass.sql_delete_table % {"table": connection.ops.quote_name(table)})


def _set_last_id(table: str, last: int) -> None:
    """Make the table go on numbering its rows after the id `last`."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, last])


def _json_line(values: Iterable[Any]) -> bytes:
    return json.dumps(values, default=_encode_as_text).encode() + b"\n"


def _encode_as_text(value: Any) -> str:
    """Return text for a value that JSON has no type for: base64 for bytes, and `str` for a date or a UUID."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
