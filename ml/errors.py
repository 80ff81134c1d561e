import re


class InputError(Exception):
    """Input that cannot be used. The message is for the user, and never quotes a note."""


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA's libraries each say so in their own way."""
    said = isinstance(error, RuntimeError) and re.search("out of memory|ALLOC_FAILED|can't allocate memory", str(error))
    return isinstance(error, MemoryError) or bool(said)
