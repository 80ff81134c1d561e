"""Handing documents to a child process, so that one which crashes a parser or passes a limit fails alone.

The child runs `child.py`, and is kept for the next document.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe

from ml.corpus.documents.limits import REFUSALS_BY_SIGNAL, TOO_MUCH_MEMORY
from ml.corpus.fields import FieldError

# Python exits with this status after an uncaught exception.
_PYTHON_FAILED = 1


class _ReaderProcess:
    """A process that reads one document after another, and ends when its connection closes."""

    def __init__(self) -> None:
        self._connection, other_end = Pipe()
        # The child finds modules where this process does, and -P keeps the working folder off its path. The OMP
        # settings hold its libraries, and the OCR program Tesseract, to one thread.
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"}
        with other_end:
            # A library's warnings could quote the document, so they go nowhere.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ml.corpus.documents.child"],
                stdin=other_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | settings,
                process_group=0,  # so that `stop` can kill it and its own children as one group
            )

    def read(self, data: bytes, content_type: str) -> str:
        """Send a document to the process and return its text.

        Raise FieldError if the document is refused or kills the process, and RuntimeError if a bug or a shutdown does.
        """
        try:
            self._connection.send((data, content_type))
            answer = json.loads(self._connection.recv_bytes())
        except (EOFError, ConnectionError):
            exit_status = self.stop()
            raise _cause_of_death(exit_status) from None
        except BaseException:
            # The wait was interrupted. The child is stopped, or its late answer would pass for the next document's.
            self.stop()
            raise
        # A process that has grown large seldom gives its memory back, so the next document gets a new one.
        if answer["is_bloated"]:
            self.stop()
        if answer["refusal"]:
            raise FieldError(answer["refusal"])
        return answer["text"]

    def is_running(self) -> bool:
        """Tell whether the child can take a document. To a forked process, an inherited child has ended."""
        return self._process.poll() is None

    def stop(self) -> int:
        """End the process and any Tesseract that it started, and return its exit status."""
        self._connection.close()
        # The child gets a second to end by itself, so that its own exit status is not replaced by that of the kill.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=1)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()


_idle_children: list[_ReaderProcess] = []
# This bounds the memory that a web server's threads can ask for between them.
_process_slots = threading.BoundedSemaphore(2)


def read_in_child(data: bytes, content_type: str) -> str:
    """Return a document's text, read in a child process, or raise FieldError. `content_type` is its MIME type."""
    with _process_slots:
        child = _idle_or_new_child()
        try:
            return child.read(data, content_type)
        finally:
            if child.is_running():
                _idle_children.append(child)


@atexit.register
def stop_children() -> None:
    """End every child process that is waiting for a document."""
    while _idle_children:
        child = _idle_children.pop()
        if child.is_running():
            child.stop()


def _idle_or_new_child() -> _ReaderProcess:
    """Take a waiting child that is still running, or start one."""
    while True:
        # Another thread may take the last one at any moment, so the list is not checked first.
        try:
            child = _idle_children.pop()
        except IndexError:
            return _ReaderProcess()
        if child.is_running():
            return child


def _cause_of_death(status: int) -> Exception:
    """Return the error to raise for a child that ended with this exit status, which is negative for a signal.

    A bug or a shutdown is no fault of the document. An unexplained crash most likely came of the cap on memory.
    """
    if status in (_PYTHON_FAILED, -signal.SIGTERM):
        return RuntimeError(f"The process that reads documents ended with status {status}.")
    refusals = {-number: refusal for number, refusal in REFUSALS_BY_SIGNAL.items()}
    return FieldError(refusals.get(status, TOO_MUCH_MEMORY))
