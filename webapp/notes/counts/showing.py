"""The counts for a page to show: made on the spot in a small project, and kept ones in a large one.

A page that shows them includes `notes/counted.html`, which says when kept counts were made and if they are behind.
"""

import json
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from webapp.accounts.models import User
from webapp.notes import blinding
from webapp.notes.counts.actions import recount, start_recount_if_due
from webapp.notes.counts.groups import CountGroup, PageCounts, VisibleCounts
from webapp.notes.counts.staleness import is_behind
from webapp.notes.models import KeptCounts, Note

# A project with no more notes than this is counted in a few hundredths of a second.
MOST_NOTES_COUNTED_FOR_A_PAGE = 5000
CountsT = TypeVar("CountsT", bound=PageCounts)
VisibleCountsT = TypeVar("VisibleCountsT", bound=VisibleCounts)


@dataclass(frozen=True)
class Counted(Generic[CountsT]):
    """A page's counts, and how far they can be trusted."""

    counts: CountsT
    kept: KeptCounts | None = None  # the row that they come from, unless they were made just now
    is_behind: bool = False  # whether they may have changed since, in which case a recount is on its way


@dataclass(frozen=True)
class Countable:
    """One subject of a group, such as one study."""

    group: CountGroup
    project_id: int
    subject: Any

    def counts_to_show(self, kind: type[CountsT]) -> Counted[CountsT]:
        """Return the counts of this kind. If they are kept ones that have fallen behind, ask for a recount."""
        is_large = Note.objects.current(self.project_id).order_by("pk")[MOST_NOTES_COUNTED_FOR_A_PAGE:].exists()
        if not is_large:
            return Counted(kind.of(self.subject))
        kept = KeptCounts.objects.filter(group=self.group.name, subject_id=self.subject.pk).first()
        # Only the very first view waits for the counting.
        kept = kept or recount(self.group, self.project_id, self.subject.pk)
        has_fallen_behind = is_behind(kept)
        if has_fallen_behind:
            start_recount_if_due(kept)
        return Counted(kind.from_json(json.loads(kept.counts)[kind.__name__]), kept, has_fallen_behind)

    def counts_visible_to(self, user: User, kind: type[VisibleCountsT]) -> Counted[VisibleCountsT]:
        """Do as `counts_to_show` does, but count afresh for a user from whom some patients are hidden."""
        if blinding.is_blind_to_anyone(user, self.project_id):
            return Counted(kind.of(self.subject, user))
        return self.counts_to_show(kind)

    def present_counts(self, kind: type[CountsT]) -> CountsT:
        """Return counts that are not behind, however long they take to make."""
        counted = self.counts_to_show(kind)
        return kind.of(self.subject) if counted.is_behind else counted.counts
