"""ReXTrust: a small network, trained on one layer's hidden states to tell hallucinated answers from correct ones."""

import json
import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from medrepro.detectors.network import Weights, initial_weights, log_odds
from medrepro.detectors.training import Training, make_folds, untrainable
from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing

__all__ = ["Probe", "Training", "load_probe", "train_probe", "untrainable"]

States = Sequence[NDArray[np.floating]]  # for each answer, tokens x hidden

_LEAST_SCALE = 0.1  # of the median: a dimension that barely moved in training must not explode later


@dataclass(frozen=True, eq=False)
class Probe:
    """`held_out` has each training row's score from the fold that did not train on it; None if that was left out."""

    training: Training
    weights: Weights
    centre: Tensor
    scale: Tensor
    held_out: tuple[float | None, ...] = ()

    def scores(self, states: States) -> list[float]:
        """The log-odds that each answer is hallucinated. Their sigmoids rank alike, but round into ties near 1."""
        _check(states, len(self.centre))
        with torch.no_grad():  # one at a time, since a batch's shape changes the last bits
            found = [float(log_odds(self.weights, [self.inputs(row)], self.training.heads)) + 0.0 for row in states]
        if not all(map(math.isfinite, found)):
            raise ValueError("the probe overflowed: these states are unlike those it was trained on")
        return found

    def inputs(self, row: NDArray[np.floating]) -> Tensor:
        """Standardised by the training tokens. A few dimensions of a real model are huge, and would drown the rest."""
        return (torch.from_numpy(np.array(row, dtype=np.float32)) - self.centre) / self.scale

    def save(self, path: Path) -> None:
        tensors = {name: tensor.cpu() for name, tensor in self.weights.items()}
        about = json.dumps({"training": asdict(self.training), "held_out": self.held_out})
        with replacing(Path(path)) as scratch:  # one metadata key, since several are written in any order
            scratch.write_bytes(save(tensors | {"centre": self.centre, "scale": self.scale}, {"probe": about}))


def load_probe(path: Path, device: str = "cpu") -> Probe:
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["probe"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        centre, scale, training = tensors.pop("centre"), tensors.pop("scale"), Training(**about["training"])
    except (OSError, SafetensorError, KeyError) as error:
        raise MedreproError(f"{path} is not a saved probe ({error}). Train it again.") from error
    weights = {name: tensor.to(device) for name, tensor in tensors.items()}
    return Probe(training, weights, centre, scale, tuple(about["held_out"]))


def train_probe(
    states: States,
    labels: Sequence[int],
    groups: Sequence[Hashable],
    training: Training,
    seed: int,
    device: str = "cpu",
) -> Probe:
    """Train every fold from the same initial weights, and average the weights. Label 1 is hallucinated."""
    if len(states) != len(labels):
        raise ValueError(f"{len(states)} rows of states do not fit {len(labels)} labels")
    if reason := untrainable(labels, groups, training):
        raise ValueError(f"cannot train a probe: {reason}")
    _check(states, hidden := states[0].shape[-1])
    rng = np.random.default_rng(seed)
    weights = {name: tensor.to(device) for name, tensor in initial_weights(hidden, training.width, rng).items()}
    start = Probe(training, weights, *_centre_and_scale(states))

    fitted, held_out = [], dict[int, float]()
    for fold in make_folds(labels, groups, training.folds):
        probe = _fit(start, [states[row] for row in fold.train], [int(labels[row]) for row in fold.train], rng)
        held_out.update(zip(fold.held_out, probe.scores([states[row] for row in fold.held_out]), strict=True))
        fitted.append(probe.weights)
    average = {name: torch.stack([fold[name] for fold in fitted]).mean(dim=0) for name in weights}
    return replace(start, weights=average, held_out=tuple(map(held_out.get, range(len(states)))))


@torch.enable_grad()
def _fit(start: Probe, states: States, labels: Sequence[int], rng: np.random.Generator) -> Probe:
    training, classes = start.training, np.array(labels)
    weights = {name: tensor.clone().requires_grad_() for name, tensor in start.weights.items()}
    optimiser = torch.optim.AdamW(weights.values(), lr=training.rate, weight_decay=0.01)
    steps = training.epochs * math.ceil(len(states) / training.batch)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    chance = 0.5 / np.bincount(classes)[classes]
    for _ in range(training.epochs):
        drawn = rng.choice(len(states), len(states), p=chance)
        for first in range(0, len(drawn), training.batch):
            batch = drawn[first : first + training.batch]
            rows = [start.inputs(states[row]) for row in batch]
            logits = log_odds(weights, rows, training.heads, training.dropout, generator)
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(logits, torch.from_numpy(classes[batch]).to(logits)).backward()
            if not torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
                raise ValueError(f"the probe's training diverged at rate {training.rate}; lower it")
            optimiser.step()
            schedule.step()
    return replace(start, weights={name: tensor.detach() for name, tensor in weights.items()})


def _centre_and_scale(states: States) -> tuple[Tensor, Tensor]:
    tokens = sum(map(len, states))
    centre = np.asarray(sum(row.sum(axis=0, dtype=np.float64) for row in states)) / tokens
    spread = np.sqrt(sum(np.square(row - centre).sum(axis=0) for row in states) / tokens)
    moved = spread[spread > 0]
    scale = spread.clip(min=_LEAST_SCALE * np.median(moved) if moved.size else 1)
    return torch.tensor(centre, dtype=torch.float32), torch.tensor(scale, dtype=torch.float32)


def _check(states: States, hidden: int) -> None:
    for index, row in enumerate(states):
        if row.ndim != 2 or not row.size or row.shape[1] != hidden:
            raise ValueError(f"row {index} has states of shape {row.shape}, not one or more tokens x {hidden}")
        if not np.isfinite(row).all():
            raise ValueError(f"row {index} has states that are not finite; some models' states overflow float16")
