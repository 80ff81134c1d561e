from collections.abc import Callable

# Told the share of the work that is done (0 to 1) and what is happening. It stops the work by raising.
Progress = Callable[[float, str], None]


def silent(share: float, message: str) -> None:
    """The progress callback of a caller that wants none."""


def part_of(progress: Progress, start: float, length: float) -> Progress:
    """For a step that takes up this stretch of the whole."""
    return lambda share, message: progress(start + length * share, message)
