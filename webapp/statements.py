"""Running a query that every page at a desk needs, without building its SQL each time.

Django takes several times as long to write the SQL of a desk's queue as the database takes to run it. Only the SQL is
kept here, and never a result.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Generic, ParamSpec, TypeVar, cast

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

# This is enough for a few hundred reviewers who are at work at once.
_MOST_KEPT_OF_A_QUERY = 512
ModelT = TypeVar("ModelT", bound=Model)
Arguments = ParamSpec("Arguments")


class Statement(Generic[ModelT]):
    """The SQL of one query, which can be run any number of times."""

    def __init__(self, query: QuerySet[ModelT, Any]) -> None:
        self._model = query.model
        # With `elide_empty`, Django would raise for a query that cannot match, as for an id that is too large.
        self._sql, self._parameters = query.query.get_compiler(DEFAULT_DB_ALIAS, elide_empty=False).as_sql()

    def instances(self) -> list[ModelT]:
        """Return the rows as model instances, with their annotations. The query must not use `select_related`."""
        return list(self._model._default_manager.raw(self._sql, self._parameters))

    def rows(self) -> list[tuple[Any, ...]]:
        """Return the rows of a `values_list` query. None of its columns may hold JSON."""
        with connection.cursor() as cursor:
            cursor.execute(self._sql, self._parameters)
            rows = cursor.fetchall()
        return [tuple(map(_with_time_zone, row)) for row in rows] if connection.vendor == "sqlite" else rows

    def count(self) -> int:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT count(*) FROM ({self._sql}) AS counted", self._parameters)
            return int(cursor.fetchone()[0])

    def as_subquery(self) -> RawSQL:
        """Return the query as the value of an `__in` lookup."""
        return RawSQL(self._sql, self._parameters)


def built_once(build: Callable[Arguments, QuerySet[ModelT, Any]]) -> Callable[Arguments, Statement[ModelT]]:
    """Decorate a function that returns a query, so that it returns a `Statement`, and runs once for any arguments.

    The query must depend on nothing but those arguments, which are ids, numbers or text. For the present time it must
    use the database's `Now()`.
    """

    @lru_cache(maxsize=_MOST_KEPT_OF_A_QUERY)
    def statement_for(*arguments: Any, **named: Any) -> Statement[ModelT]:
        # An instance stands for its id in the cache, so a change to its other fields would go unnoticed.
        if any(isinstance(argument, Model) for argument in [*arguments, *named.values()]):
            raise TypeError("Pass an id, and not a model instance.")
        return Statement(build(*arguments, **named))

    return cast(Callable[Arguments, Statement[ModelT]], statement_for)


def _with_time_zone(value: Any) -> Any:
    """Mark a time as UTC, which SQLite does not store with it. Leave any other value alone."""
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
