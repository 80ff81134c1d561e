"""A note's sections, by their headings."""

import re
from functools import lru_cache
from typing import NamedTuple

from ml.text.rules import Rules, plain

# A few words that end in a colon, at the start of a line or a sentence, or that stand alone on a line.
_HEADING = re.compile(
    r"""[\n.](?:
        (?<=\n) (?P<blank>[ \t\r]*+\n\s*+)? [ \t*#=-]*+
        # A blank line is of interest even with no heading after it.
        (?: (?P<line>NAME) [ \t*=]*+ (?:(?P<colon>:)|(?=[\n\r])) | (?(blank)|(?!)) )
      | (?<=\.) \ ++ (?P<sentence>NAME):
    )""".replace("NAME", r"[A-Za-z][A-Za-z /&'-]{0,45}+"),
    re.VERBOSE,
)
_plain = lru_cache(maxsize=5000)(plain)


class Section(NamedTuple):
    start: int
    name: str  # empty where the text is in no known section


def find_sections(text: str, rules: Rules) -> list[Section]:
    """In doubt a section ends, so that leaving it out hides no more than it should."""
    sections, body = [Section(0, "")], 0
    # With a line break before it, the first line is like any other.
    for match in _HEADING.finditer(f"\n{text}\n"):
        kind = "line" if match["line"] else "sentence"
        written, current = match[kind] or "", sections[-1].name
        heading, start = _plain(written), (match.start(kind) if written else match.end()) - 1
        if heading in rules.headings and (match["colon"] or kind == "sentence" or written[0].isupper()):
            sections.append(Section(start, rules.headings[heading]))
            body = match.end()
        elif current and heading not in rules.subheadings:
            is_heading = match["colon"] or (written.isupper() and (kind == "sentence" or match["blank"]))
            is_new_paragraph = match["blank"] and current in rules.short_sections
            # A blank line or a line in capitals straight below a heading is the start of its section.
            if (is_heading or is_new_paragraph) and (match["colon"] or text[body - 1 : start].strip()):
                sections.append(Section(start, ""))
    return sections
