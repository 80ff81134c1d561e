"""What a desk's app provides, to have its counts kept. The settings' KEPT_COUNTS names each `CountGroup`.

A subject is what is counted, such as a study or a project. A kind is the counts of one page, as a named tuple. A
migration must delete the kept counts when a kind's fields change.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

from webapp.accounts.models import User


class PageCounts(Protocol):
    """One kind of counts."""

    @classmethod
    def of(cls, subject: Any, /) -> Self:
        """Count the subject now."""

    @classmethod
    def from_json(cls, values: list[Any]) -> Self:
        """Make the counts again from the list that `json` writes a named tuple as."""


class VisibleCounts(PageCounts, Protocol):
    """A kind of counts that leaves out the patients to whom its viewer is blind."""

    @classmethod
    def of(cls, subject: Any, viewer: User | None = None, /) -> Self: ...


class CountGroup(NamedTuple):
    """The kinds that are counted together for one subject."""

    name: str  # its key in KEPT_COUNTS
    kinds: Sequence[type[PageCounts]]
    # This takes the subject's id, in a transaction. It may take a lock, to wait for the changes that are under way.
    load_subject: Callable[[int], Any]
