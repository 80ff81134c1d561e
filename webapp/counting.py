"""Counts that stop early, so that a page costs the same however long its queue is."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

COUNT_LIMIT = 500
# A longer page number could overflow the query's limit.
_MAX_PAGE_DIGITS = 9


class MoreThan(int):
    """A count that stopped at its limit, so there are more rows than this. Pages write it as "500+"."""


def count_up_to_limit(rows: QuerySet[Any], most: int = COUNT_LIMIT) -> int:
    """Return the number of rows, or `MoreThan(most)` if there are over `most`."""
    return limited(len(ids_up_to_limit(rows, most)), most)


def ids_up_to_limit(rows: QuerySet[Any], most: int = COUNT_LIMIT) -> QuerySet[Any, Any]:
    """Return the ids of as many of the rows as it takes to tell that there are over `most`."""
    # Unlike `rows.count()`, this keeps the rows' order, which an index gives. With no order, PostgreSQL may pick a
    # scan that finds the matching rows last.
    return rows.values_list("pk")[: most + 1]


def limited(row_count: int, most: int = COUNT_LIMIT) -> int:
    """Return the count that a page shows, given the number of `ids_up_to_limit`."""
    return MoreThan(most) if row_count > most else row_count


def page_of(rows: QuerySet[Any], size: int, requested_page: str | None) -> "Page[Any]":
    """Return a page of `size` rows. `requested_page` is its number as the address gives it, and defaults to 1.

    The rows are counted only to the end of the following page, or to `COUNT_LIMIT` if that is further.
    """
    number = 1
    if requested_page and requested_page.isdecimal() and len(requested_page) <= _MAX_PAGE_DIGITS:
        number = int(requested_page)

    paginator = Paginator(rows, size)
    # Setting the count keeps the paginator from counting every row.
    paginator.count = count_up_to_limit(rows, most=max(COUNT_LIMIT, (number + 1) * size))
    return paginator.get_page(number)
