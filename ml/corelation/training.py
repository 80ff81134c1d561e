"""Selective training (the paper's algorithm 1), keeping the pass that did best on held-out patients."""

import copy
import math
import random
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ml.corelation.labels import build_labels
from ml.corelation.model import CodingModel
from ml.corelation.network import Codes
from ml.corelation.prediction import Predictor
from ml.corelation.settings import Settings
from ml.corelation.vocabulary import Vocabulary
from ml.corpus.encounters import CodedText
from ml.errors import InputError
from ml.evaluation import multilabel
from ml.progress import Progress, silent
from ml.terminology.concepts import Terminology

MIN_PATIENTS = 10
_VALIDATED_CODES = 100
_STEPS_BETWEEN_RANKINGS = 10


class _Example(NamedTuple):
    tokens: list[int]
    truth: list[int]


def train(
    examples: Sequence[CodedText],
    terminology: Terminology,
    settings: Settings,
    minutes: float | None = None,
    progress: Progress = silent,
) -> CodingModel:
    started = time.monotonic()
    torch.manual_seed(settings.seed)
    rng = random.Random(settings.seed)
    training, validation = split_by_patient(examples, settings)
    model = _untrained(training, terminology, settings)
    encoded = _encode(training, model)
    optimiser = _optimiser(model)
    rates = [group["lr"] for group in optimiser.param_groups]

    starts = range(0, len(encoded), settings.batch_size)
    epochs = max(settings.epochs, math.ceil(settings.min_steps / len(starts)))
    step, share, best_weights = 0, 0.0, None
    for epoch in range(1, epochs + 1):
        rng.shuffle(encoded)
        model.network.train()
        for start in starts:
            if step % _STEPS_BETWEEN_RANKINGS == 0:
                with torch.no_grad():
                    ranking_codes = model.encode_labels()
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * (1 - share)
            optimiser.zero_grad()
            _loss(model, encoded[start : start + settings.batch_size], ranking_codes, rng).backward()
            torch.nn.utils.clip_grad_norm_(model.network.parameters(), 1.0)
            optimiser.step()
            step += 1
            elapsed = (time.monotonic() - started) / (minutes * 60) if minutes else 0
            share = min(1.0, max(step / (epochs * len(starts)), elapsed))
            progress(share, f"Pass {epoch} through {len(encoded):,} coded encounters")
            if share == 1:
                break
        threshold, figures = _validate(model, validation)
        if best_weights is None or figures["map"] >= model.figures["map"]:
            best_weights = copy.deepcopy(model.network.state_dict())
            model.threshold, model.figures = threshold, {**figures, "best_epoch": epoch}
        if share == 1:
            break

    assert best_weights is not None
    model.network.load_state_dict(best_weights)
    model.figures |= {
        "epochs": epoch,
        "training_encounters": len(training),
        "validation_encounters": len(validation),
        "codes": len(model.labels),
        "codes_without_title": sum(not label.title for label in model.labels),
        "device": model.device.type,
    }
    return model


def split_by_patient(examples: Sequence[CodedText], settings: Settings) -> tuple[list[CodedText], list[CodedText]]:
    patients = sorted({example.patient_id for example in examples})
    if len(patients) < MIN_PATIENTS:
        raise InputError(
            f"Training needs coded notes of at least {MIN_PATIENTS} patients, and there are {len(patients)}."
        )
    held_out = set(
        random.Random(settings.seed).sample(patients, max(2, round(settings.validation_share * len(patients))))
    )
    ordered = sorted(examples, key=lambda example: (example.patient_id, example.text))
    return [e for e in ordered if e.patient_id not in held_out], [e for e in ordered if e.patient_id in held_out]


def _untrained(training: Sequence[CodedText], terminology: Terminology, settings: Settings) -> CodingModel:
    labels, majors = build_labels((c for e in training for c in e.codes), terminology, settings.synonyms)
    descriptions = [text for label in labels + majors for text in label.descriptions]
    # So that it can also read a code that it never meets in training.
    descriptions += dict.fromkeys(
        text for concept in terminology.concepts() for text in (concept.title, *concept.synonyms)
    )
    return CodingModel(settings, Vocabulary.build((e.text for e in training), descriptions), labels, majors)


def _encode(training: Sequence[CodedText], model: CodingModel) -> list[_Example]:
    index = {label.key: i for i, label in enumerate(model.labels)}
    limit = model.settings.training_tokens
    return [_Example(model.vocabulary.encode(e.text)[:limit], sorted(index[c] for c in e.codes)) for e in training]


def _optimiser(model: CodingModel) -> torch.optim.Optimizer:
    """Word vectors learn faster than the rest, because each is seen so seldom."""
    words = model.network.words.weight
    rest = [parameter for parameter in model.network.parameters() if parameter is not words]
    groups: list[dict[str, Any]] = [{"params": [words], "lr": model.settings.word_learning_rate}, {"params": rest}]
    return torch.optim.AdamW(groups, lr=model.settings.learning_rate, fused=True)


def _loss(model: CodingModel, batch: Sequence[_Example], ranking_codes: Codes, rng: random.Random) -> Tensor:
    """(12) to (14), over each note's likeliest codes, its true ones and a random draw."""
    network, settings, count = model.network, model.settings, len(model.labels)
    notes = [network.encode_note(example.tokens) for example in batch]
    drawn = rng.sample(range(count), min(settings.random_codes, count))
    with torch.no_grad():
        ranked = [network.direct(note, ranking_codes).topk(min(settings.ranked_codes, count)) for note in notes]
    chosen = [sorted({*top.indices.tolist(), *e.truth, *drawn}) for top, e in zip(ranked, batch, strict=True)]

    needed = sorted(set().union(*chosen))
    codes, majors = model.encode_labels(needed), model.encode_majors()
    needed_N = torch.tensor(needed, device=model.device)
    losses = []
    for note, example, indices in zip(notes, batch, chosen, strict=True):
        indices_N = torch.tensor(indices, device=model.device)
        own_codes = codes.select(torch.searchsorted(needed_N, indices_N))
        scores = network(note, own_codes, majors, model.edge_types[indices_N])
        truth_N = torch.isin(indices_N, torch.tensor(example.truth, device=model.device)).float()
        losses.append(
            _cross_entropy(scores.probability_N, truth_N)
            + settings.gate_penalty * scores.gate_N.mean()
            + settings.branch_loss * _cross_entropy(scores.direct_N, truth_N)
            + settings.branch_loss * _cross_entropy(scores.relation_K, truth_N[scores.graph_codes_K])
        )
    return torch.stack(losses).mean()


def _cross_entropy(probability: Tensor, truth: Tensor) -> Tensor:
    return torch.nn.functional.binary_cross_entropy(probability.clamp(1e-7, 1 - 1e-7), truth)


def _validate(model: CodingModel, validation: Sequence[CodedText]) -> tuple[float, dict[str, float]]:
    predictor = Predictor(model)
    scores = [predictor.read(example.text).probabilities(_VALIDATED_CODES) for example in validation]
    truths = [example.codes for example in validation]
    threshold = multilabel.best_threshold(scores, truths)
    return threshold, multilabel.figures(scores, truths, threshold)
