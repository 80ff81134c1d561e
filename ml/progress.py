from collections.abc import Callable

# Told the share of the work that is done (0 to 1) and what is happening. It stops the work by raising.
Progress = Callable[[float, str], None]


def silent(share: float, message: str) -> None:
    """The progress callback of a caller that wants none."""
