from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The defaults are the `small` preset, which learns from a few hundred notes on two cores."""

    width: int = 128
    synonyms: int = 4  # M
    synonym_tokens: int = 30
    training_tokens: int = 4000
    dropout: float = 0.2

    graph_codes: int = 150  # K
    graph_heads: int = 2
    gate_penalty: float = 0.0001  # λ
    # Not in the paper: the weight of a loss on each of the two probabilities that the gate mixes. On few notes the
    # gate can shut, so that the graph learns nothing, or open fully, so that codes outside the graph score wildly.
    branch_loss: float = 0.5

    epochs: int = 5
    min_steps: int = 200
    batch_size: int = 8
    ranked_codes: int = 64
    random_codes: int = 64
    learning_rate: float = 1e-3
    word_learning_rate: float = 2e-2
    validation_share: float = 0.1
    seed: int = 0


PRESETS = {"small": Settings()}
