"""A round, from its draw to its close."""

import random
import secrets
from collections.abc import Collection, Set

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from annotation.gold.models import SHUFFLE_MODULUS, Rater, Round, SampledNote, Seat
from annotation.studies.models import Study
from ml.errors import InputError
from ml.evaluation.sampling import Design, draw
from webapp.accounts.models import Role, User
from webapp.accounts.permissions import require, roles_of
from webapp.audit.actions import record
from webapp.jobs import actions as jobs
from webapp.notes.actions import blinds
from webapp.notes.models import Note


@transaction.atomic
def start(
    user: User,
    study: Study,
    raters: Collection[User],
    design: Design,
    raters_per_note: int,
    *,
    seed: int | None = None,
    highlight_terms: bool = False,
) -> Round:
    """Creates the round, and has a worker draw its sample."""
    require(user, study.project_id, Role.LEAD)
    if not sum(design):
        raise InputError("Ask for at least one note.")
    if not Note.objects.current(study.project_id).exists():
        raise InputError("This project has no notes yet. Import some first.")
    if len(raters) < raters_per_note:
        raise InputError(f"Each note needs {raters_per_note} raters, so choose at least that many physicians.")
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)
    round = Round.objects.create(
        study=study,
        number=Round.objects.filter(study=study).aggregate(last=Max("number", default=0))["last"] + 1,
        raters_per_note=raters_per_note,
        highlight_terms=highlight_terms,
        seed=secrets.randbelow(10**6) if seed is None else seed,
        terms=study.terms,
        codes=study.codes,
        **design._asdict(),
    )
    for person in raters:
        _add_rater(round, person)
    title, link = f"Draw a sample for {study}", round.get_absolute_url()
    round.job = jobs.start(user, study.project, "draw", title, parameters={"round": round.pk}, outcome_url=link)
    round.save()
    record("round.start", user, study.project_id, round)
    return round


@transaction.atomic
def draw_from(round: Round, notes: Set[int], coded: Set[int], spotted: Set[int]) -> int:
    """Draws the sample, seats it and blinds its raters. Returns the number of notes."""
    drawn = draw(notes, coded, spotted, round.design, round.seed)
    if not drawn:
        raise InputError("No note is in any of the pools that you asked for. Change the numbers, and draw again.")
    rng = random.Random(round.seed)
    sample = SampledNote.objects.bulk_create(
        SampledNote(
            round=round,
            note_id=d.note,
            coded=d.coded,
            spotted=d.spotted,
            chance=d.chance,
            shuffle_key=rng.randrange(1, SHUFFLE_MODULUS),
        )
        for d in drawn
    )
    Seat.objects.bulk_create(Seat(sampled=sampled) for sampled in sample for _ in range(round.raters_per_note))
    blinds.blind(round.blind_reason, round.raters.values_list("user", flat=True), [d.note for d in drawn])
    round.all_notes, round.coded_pool, round.spotted_pool = len(notes), len(coded), len(spotted)
    round.rest_pool = len(notes - coded - spotted)
    round.drawn_at = timezone.now()
    round.save()
    record("round.draw", None, round.study.project_id, round)
    return len(drawn)


@transaction.atomic
def close(user: User, round: Round) -> None:
    """Ends the rating and the blinding."""
    require(user, round.study.project_id, Role.LEAD)
    # Waits for any rating that is being saved.
    list(round.raters.select_for_update())
    if Round.objects.open().filter(pk=round.pk).update(closed_at=timezone.now()):
        blinds.lift(round.blind_reason)
        record("round.close", user, round.study.project_id, round)
    round.refresh_from_db()


def _add_rater(round: Round, person: User) -> Rater:
    if Role.PHYSICIAN not in roles_of(person, round.study.project_id):
        raise InputError(f"{person} is not a physician in this project.")
    return round.raters.create(user=person, shuffle_key=1 + secrets.randbelow(SHUFFLE_MODULUS - 1))
