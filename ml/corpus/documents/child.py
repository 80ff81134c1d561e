"""The child process in which documents are parsed, which `isolation.py` starts.

Its standard input is a connection to its parent, on which documents come and replies go. A document is its bytes and
its declared MIME type. A "refusal" is the message that tells the user why a document was not read. A "notice" is a
bracketed line in a document's text that names a part which was not read.
"""

import json
import resource
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from ml.corpus.documents import limits
from ml.corpus.documents.cda import cda_text
from ml.corpus.documents.html import MAX_DEPTH, html_text, web_archive_text
from ml.corpus.documents.kinds import DocumentKind, identify_document
from ml.corpus.documents.notices import PART_OF_DOCUMENT, unread_notice
from ml.corpus.documents.pdf import pdf_text
from ml.corpus.documents.pictures import picture_file_text, restart_picture_count
from ml.corpus.documents.rtf import rtf_text
from ml.corpus.documents.word import word_text
from ml.corpus.fields import FieldError
from ml.corpus.notes import MAX_NOTE_CHARACTERS
from ml.errors import InputError

# A process seldom gives memory back, so one that has grown past this is replaced.
# A new process reports its parent's peak memory as its own, so the threshold is never below that.
_BLOATED_KILOBYTES = max(500_000, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def serve(connection: Connection) -> None:
    """Reply to one document after another, until the parent closes the connection."""
    limits.cap_memory()
    # Reading HTML takes a few nested calls for each level of elements.
    sys.setrecursionlimit(5 * MAX_DEPTH)
    with suppress(EOFError, ConnectionError):
        while True:
            data, content_type = connection.recv()
            connection.send_bytes(_read_and_reply(data, content_type))


def _read_and_reply(data: bytes, content_type: str) -> bytes:
    """Read a document, and return JSON with its text or its refusal, and whether this process has grown too big."""
    text = ""
    refusal = ""
    restart_picture_count()
    try:
        with limits.capped_time():
            text = _text_or_refuse(data, content_type)
    except FieldError as error:
        refusal = str(error)
    except MemoryError:
        refusal = limits.TOO_MUCH_MEMORY
    if len(text) > MAX_NOTE_CHARACTERS:
        text = ""
        refusal = f"the note is longer than the limit of {MAX_NOTE_CHARACTERS:,} characters."
    is_bloated = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > _BLOATED_KILOBYTES
    return json.dumps({"text": text, "refusal": refusal, "is_bloated": is_bloated}).encode()


def _text_or_refuse(data: bytes, content_type: str) -> str:
    """Return a document's text. Any failure but a lack of memory becomes a FieldError that quotes none of it."""
    try:
        return _text_by_kind(data, content_type)
    except InputError as error:
        # An InputError's message starts with its file's name and a colon, and a document has no name here.
        raise FieldError(str(error).removeprefix(": ")) from None
    except (FieldError, MemoryError):
        # The caller has its own answers to these two, so they must not be taken for damage below.
        raise
    # Each library has many errors for a damaged file, and any of them could quote it.
    except Exception:
        raise FieldError("the document is damaged, or has a password.") from None


def _text_by_kind(data: bytes, content_type: str) -> str:
    """Work out a document's format, and return its text from that format's reader."""
    # `source` is `data` decoded as text, and is empty for a binary format.
    kind, source = identify_document(data, content_type)
    match kind:
        case DocumentKind.PDF:
            return pdf_text(data)
        case DocumentKind.PICTURE:
            return picture_file_text(data)
        case DocumentKind.WORD:
            return word_text(data, read_embedded=_embedded_text)
        case DocumentKind.WEB_ARCHIVE:
            return web_archive_text(data, read_embedded=_embedded_text)
        case DocumentKind.RTF:
            return rtf_text(source)
        case DocumentKind.HTML:
            return html_text(source)
        case DocumentKind.CDA:
            return cda_text(source, read_embedded=_embedded_text)
        case DocumentKind.PLAIN:
            return source


def _embedded_text(data: bytes, content_type: str) -> str:
    """Return the text of a file inside another. One that cannot be read gives a notice, so the rest is kept."""
    try:
        return _text_or_refuse(data, content_type).strip()
    except FieldError:
        return unread_notice(PART_OF_DOCUMENT, "an embedded file")


if __name__ == "__main__":
    serve(Connection(sys.stdin.fileno()))
