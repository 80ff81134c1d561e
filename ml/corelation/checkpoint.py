"""All that training needs to go on after a kill, in one file that is replaced whole."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ml.corelation.learner import Learner

Curve = list[dict[str, float]]


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    share: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last check
    curve: Curve = field(default_factory=list)  # the figures of each check
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights at the best of them


def save(path: Path, fingerprint: str, learner: Learner, state: State) -> None:
    groups = {"now": learner.network.state_dict(), "best": state.best, **learner.optimiser.state_dict()["state"]}
    tensors = {
        f"{group}/{name}": each.to("cpu", copy=True) for group, own in groups.items() for name, each in own.items()
    }
    details = {"state": vars(state) | {"best": {}}, "scaler": learner.scaler.state_dict()}
    save_file(tensors, path.with_suffix(".part"), {"fingerprint": fingerprint, "details": json.dumps(details)})
    path.with_suffix(".part").replace(path)


def restore(path: Path, fingerprint: str, learner: Learner) -> State:
    """Training starts afresh if there is no checkpoint, or it is damaged, or it is of other data or settings."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        with safe_open(path, "pt") as file:
            if (file.metadata() or {}).get("fingerprint") != fingerprint:
                return State()
            details = json.loads(file.metadata()["details"])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups[group][name] = file.get_tensor(key).clone()
    except (FileNotFoundError, SafetensorError):
        return State()
    state = State(**details["state"] | {"best": groups.pop("best", {})})
    learner.network.load_state_dict(groups.pop("now"))
    moments = {int(number): own for number, own in groups.items()}
    learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": moments})
    if details["scaler"]:
        learner.scaler.load_state_dict(details["scaler"])
    return state
