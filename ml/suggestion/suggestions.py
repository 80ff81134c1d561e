from dataclasses import dataclass
from typing import Any, NamedTuple

from ml.text.tokens import Span


class Related(NamedTuple):
    code: str
    title: str
    weight: float
    same_family: bool


class Relation(NamedTuple):
    """CoRelation's own view of a code."""

    probability: float
    direct_probability: float  # before the relation step
    gate: float  # the share of its probability that came from that step
    related: list[Related]


@dataclass(frozen=True)
class Suggestion:
    system: str
    code: str
    title: str
    probability: float
    suggested: bool
    evidence: list[Span]
    relation: Relation | None  # none from the terminology alone

    def as_dict(self) -> dict[str, Any]:
        relation = self.relation
        return {
            **{name: getattr(self, name) for name in ("system", "code", "title", "probability", "suggested")},
            "source": "model" if relation else "terminology",
            "corelation_probability": relation and relation.probability,
            "direct_probability": relation and relation.direct_probability,
            "gate": relation and relation.gate,
            "evidence": [span._asdict() for span in self.evidence],
            "related": [major._asdict() for major in relation.related] if relation else [],
        }
