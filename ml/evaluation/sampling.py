"""The paper's draw: some notes by code, some by term, and some from the rest."""

import random
from collections.abc import Set
from typing import NamedTuple


class Design(NamedTuple):
    by_code: int = 35
    by_term: int = 35
    from_rest: int = 20


class Drawn(NamedTuple):
    note: int
    coded: bool
    spotted: bool
    chance: float


def draw(notes: Set[int], coded: Set[int], spotted: Set[int], design: Design, seed: int) -> list[Drawn]:
    """The draws are independent, which makes each note's chance exact. A note that both pick is held once,
    and a pool smaller than its share is taken whole."""
    rng = random.Random(seed)
    pools = [coded, spotted, notes - coded - spotted]
    sizes = [min(wanted, len(pool)) for wanted, pool in zip(design, pools, strict=True)]
    picked = {note for pool, size in zip(pools, sizes, strict=True) for note in rng.sample(sorted(pool), size)}
    sample = []
    for note in sorted(picked):
        passed_over = 1.0
        for pool, size in zip(pools, sizes, strict=True):
            passed_over *= 1 - size / len(pool) if note in pool else 1
        sample.append(Drawn(note, note in coded, note in spotted, 1 - passed_over))
    # The order must not tell a rater when a note was imported.
    rng.shuffle(sample)
    return sample
