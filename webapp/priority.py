"""Letting people's pages go first when the machine's cores are all busy."""

import os

# Linux gives a process of this niceness about a tenth of the time that it gives an ordinary one.
BACKGROUND_NICENESS = 10


def give_way_to_pages() -> None:
    """Lower this process's priority, and so that of the threads and processes which it starts from now on."""
    os.nice(max(0, BACKGROUND_NICENESS - os.nice(0)))
