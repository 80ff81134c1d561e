"""What waits for a physician, as the home page lists it.

A round is a sample of notes to rate, and a seat is one of the ratings that a note needs. A note takes a ruling if it
has all of its ratings, and they are not all positive or all negative. It awaits one until the adjudicator has ruled.
"""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.urls import reverse

from annotation.gold import results, seats, visibility
from annotation.gold.models import Rater, Round, RoundKind
from webapp.accounts.models import Project, User
from webapp.review.work import WaitingWork


def waiting_work(user: User, project: Project) -> Iterator[WaitingWork]:
    """Yield an entry for each round in which the user rates, adjudicates or may discuss the ratings."""
    drawn_rounds = Round.objects.filter(study__project=project).exclude(drawn_at=None).select_related("study")
    yield from _rating_work(user, drawn_rounds)
    yield from _ruling_work(user, drawn_rounds)
    yield from _discussion_work(user, drawn_rounds)


def _rating_work(user: User, rounds: QuerySet[Round]) -> Iterator[WaitingWork]:
    """Yield an entry for each round in which the user can rate, with the notes that they hold or could claim."""
    raters = Rater.objects.filter(round__in=rounds, user=user, may_rate=True)
    for rater in raters.select_related("round__study", "user"):
        to_rate = seats.unrated(seats.RaterIds.of(rater)).count() + seats.count_claimable_notes(rater)
        link_text = "Rate notes" if to_rate else "See my ratings"
        yield _entry(rater.round, link_text, to_rate, verb="to rate", url_name="gold:next")


def _ruling_work(user: User, rounds: QuerySet[Round]) -> Iterator[WaitingWork]:
    """Yield an entry for each closed round that the user adjudicates, if it has any note to rule on."""
    for round in rounds.filter(adjudicator=user):
        if not visibility.may_adjudicate(user, round):
            continue
        notes = results.rated_notes(round)
        if any(note.takes_ruling for note in notes):
            to_rule_on = sum(note.awaits_ruling for note in notes)
            link_text = "Adjudicate" if to_rule_on else "See the rulings"
            yield _entry(round, link_text, to_rule_on, verb="to rule on", url_name="gold:next_disputed")


def _discussion_work(user: User, rounds: QuerySet[Round]) -> Iterator[WaitingWork]:
    """Offer a closed practice round's ratings to its raters, until the study has a later round."""
    for round in rounds.filter(kind=RoundKind.PRACTICE):
        is_latest = not rounds.filter(study=round.study, number__gt=round.number).exists()
        if is_latest and visibility.may_discuss(user, round):
            disputed = sum(note.takes_ruling for note in results.rated_notes(round))
            yield _entry(round, "Compare ratings", disputed, verb="to discuss", url_name="gold:next_disputed")


def _entry(round: Round, link_text: str, note_count: int, verb: str, url_name: str) -> WaitingWork:
    """Return an entry that reads like "Heart failure, round 2: 5 notes to rate", where `verb` is "to rate"."""
    title = f"{round.study}, {str(round).lower()}"
    url = reverse(url_name, args=[round.study.project_id, round.pk])
    return WaitingWork(desk=link_text, title=title, count_waiting=note_count, unit="note", verb=verb, url=url)
