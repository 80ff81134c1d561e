import logging
import traceback
from typing import Any


class SafeFormatter(logging.Formatter):
    """Logs an exception's type and stack. Its message is left out, as a database error can quote a note."""

    def formatException(self, exc_info: Any) -> str:
        kind, _, stack = exc_info
        return "".join(traceback.format_tb(stack)) + f"{kind.__module__}.{kind.__qualname__}"
