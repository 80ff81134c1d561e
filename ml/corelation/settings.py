from collections.abc import Iterable
from dataclasses import dataclass, replace

from ml.corpus.fields import yes_or_no
from ml.errors import InputError

_SHARES = ("site_share", "dropout")
_MAY_BE_ZERO = (*_SHARES, "branch_loss", "gate_penalty", "r_drop", "random_codes", "min_steps", "seed")


@dataclass(frozen=True)
class Settings:
    """The defaults are the `small` preset, which learns from a few hundred notes on two cores."""

    # The network
    width: int = 128  # of the LSTM's two directions together, and of values
    key_width: int = 128
    word_width: int = 100  # with the shortcut, word vectors are `width` wide instead
    synonyms: int = 6  # M
    synonym_tokens: int = 16
    graph_codes: int = 100  # K
    graph_heads: int = 2
    edge_width: int = 64
    shortlist: int = 512  # the codes that are scored exactly when a note is served

    # The paper's ablations
    relation: bool = True
    flexible_graph: bool = True
    context: bool = True
    gate: bool = True
    only_majors: bool = True  # as the graph's upper nodes

    # For few notes, and not in the paper
    shortcut: bool = True  # a word's own vector is added to the LSTM's, and projections start by passing it through
    word_match: bool = True
    own_vectors: bool = True  # for each code, to add to α and β, and for each note, to add to its values
    site_synonyms: bool = True  # the wordings that went with a code in the training notes
    site_share: float = 0.3  # of a starting word vector. The rest comes from the word's spelling.
    # The weight of a loss on each of the two probabilities that the gate mixes. Without it the gate can shut, so
    # that the graph learns nothing, or open fully, so that codes outside the graph score wildly.
    branch_loss: float = 0.5
    weighted_draw: bool = True  # likelier codes are drawn more often, and each stands for those left out

    # Training
    training_tokens: int = 4000
    dropout: float = 0.4
    gate_penalty: float = 0.0001  # λ
    r_drop: float = 0.0
    ranked_codes: int = 64
    random_codes: int = 40
    rank_by_shortlist: bool = True  # or else by the direct probability of every code
    batch_size: int = 16
    learning_rate: float = 2e-3
    word_learning_rate: float = 3e-2
    epochs: int = 4
    min_steps: int = 290  # ten passes through 450 encounters
    checks: int = 10  # on the held-out encounters, at even steps through the training
    patience: int = 4  # checks with no gain, after which training stops
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_in_range = 0 <= value <= 1 if name in _SHARES else 0 <= value < 2**32
            if not is_in_range or not (value or isinstance(value, bool) or name in _MAY_BE_ZERO):
                raise InputError(f"The setting {name} cannot be {value}.")
        if self.width % 2 or self.width % self.graph_heads:
            raise InputError("The setting width must be even, and a multiple of graph_heads.")

    def changed(self, assignments: Iterable[str]) -> "Settings":
        """Each is written as `graph_codes=50` or `gate=no`."""
        values = vars(self).copy()
        for name, _, written in (each.partition("=") for each in assignments):
            if name not in values:
                raise InputError(f"There is no setting {name}. The settings are {', '.join(values)}.")
            kind = type(values[name])
            try:
                values[name] = yes_or_no(written, name) if kind is bool else kind(written)
            except ValueError:
                wanted = {bool: "yes or no", int: "a whole number", float: "a number"}[kind]
                raise InputError(f"The setting {name} needs {wanted}.") from None
        return Settings(**values)


PRESETS = {
    "small": Settings(),
    "paper": Settings(
        width=512,
        key_width=256,
        synonyms=8,
        synonym_tokens=30,
        graph_codes=300,
        shortcut=False,
        word_match=False,
        own_vectors=False,
        site_synonyms=False,
        site_share=1.0,
        branch_loss=0.0,
        weighted_draw=False,
        dropout=0.2,
        gate_penalty=0.01,
        r_drop=1.0,
        ranked_codes=1000,
        random_codes=1000,
        learning_rate=5e-4,
        word_learning_rate=5e-4,
        epochs=20,
        checks=20,
    ),
}


def ablations(settings: Settings) -> dict[str, Settings]:
    """The rows of the paper's tables 6 to 8."""
    rows = {
        "CoRelation": settings,
        "No relation step": replace(settings, relation=False),
        "A fixed graph": replace(settings, flexible_graph=False),
        "No context in the graph": replace(settings, context=False),
        "No gate": replace(settings, gate=False),
        "All codes as upper nodes": replace(settings, only_majors=False),
    }
    # The graph can hold only codes that a training step has.
    return rows | {
        f"K = {k}": replace(settings, graph_codes=k, ranked_codes=max(settings.ranked_codes, k - settings.random_codes))
        for k in (50, 100, 200, 300)
    }
