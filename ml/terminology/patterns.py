"""The codes that define a condition: prefixes (I50), wildcards (402.x1) and ranges (I21-I22)."""

import re
from collections.abc import Iterable

from ml.errors import InputError
from ml.terminology.codes import ICD9CM, ICD10CM, Code, possible_systems

_PART = r"[0-9A-Z][0-9A-Z._]*"
_PATTERN = re.compile(rf"({_PART}?)(?:\.?[-*%]|[-–]({_PART}))?")


class CodePatterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_Pattern(written) for written in patterns]

    def match(self, code: Code) -> bool:
        return any(pattern.match(code) for pattern in self._patterns)


class _Pattern:
    def __init__(self, written: str) -> None:
        self.written = written.strip().upper()
        found = _PATTERN.fullmatch(self.written)
        self.low, self.high = (found[1], found[2] or "") if found else (self.written, "")
        if not re.fullmatch(r"\w\S*", self.low):
            raise InputError(f"“{written}” is not a code, a prefix such as I50 or a range such as I21-I22.")
        # After the dot, x stands for any one character. At the end it adds nothing to a prefix.
        category, _, detail = self.low.partition(".")
        self.prefix = re.compile(re.escape(category) + re.escape(detail.rstrip("X")).replace("X", "."))
        self.systems = possible_systems(category.ljust(3, "0") + detail.replace("X", "0"))
        if 0 < len(self.high) < len(self.low) and not set(self.systems) & set(possible_systems(self.high)):
            # Shorthand, such as I60-69 or 428.0-9.
            self.high = self.low[: -len(self.high)] + self.high
        if self.high and not self._in_range(self.low.replace(".", "")):
            raise InputError(f"The range “{written}” runs backwards.")

    def match(self, code: Code) -> bool:
        if code.code == self.written:
            return True
        if code.system not in (ICD10CM, ICD9CM):
            # In other code sets a prefix takes a star, since procedure 4281 is no kind of diagnosis 428.
            if self.written.endswith("*") and not self.written.endswith(".*"):
                return code.code.startswith(self.written.removesuffix("*"))
            return bool(self.high) and len(code.code) == len(self.low) and self._in_range(code.code)
        if code.system not in self.systems:
            return False
        plain = code.code.replace(".", "")
        return self._in_range(plain) if self.high else bool(self.prefix.match(plain))

    def _in_range(self, plain: str) -> bool:
        low, high = self.low.replace(".", ""), self.high.replace(".", "")
        return low <= plain and plain[: len(high)] <= high
