"""ReXTrust's network: projection, sinusoidal positions, self-attention, mean over tokens, one logit.

It is a function of its weights, since torch's modules draw initial weights and dropout from the global generator.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

Weights = Mapping[str, Tensor]


def initial_weights(hidden: int, width: int, rng: np.random.Generator) -> Weights:
    """Uniform within torch's usual bounds, but the last layer is zero: no score comes from the draw alone."""
    layers = {
        "project": (width, hidden, hidden**-0.5),
        "attend": (3 * width, width, math.sqrt(1.5 / width)),
        "mix": (width, width, width**-0.5),
        "decide": (1, width, 0.0),
    }
    weights = {}
    for name, (outputs, inputs, bound) in layers.items():
        weights[f"{name}.weight"] = torch.tensor(rng.uniform(-bound, bound, (outputs, inputs)), dtype=torch.float32)
        weights[f"{name}.bias"] = torch.zeros(outputs, dtype=torch.float32)
    return weights


def log_odds(
    weights: Weights,
    rows: Sequence[Tensor],
    heads: int,
    dropout: float = 0.0,
    generator: torch.Generator | None = None,
) -> Tensor:
    """One logit for each row (tokens x hidden). Dropout acts on the attention, and is drawn on the CPU."""

    def layer(name: str, inputs: Tensor) -> Tensor:
        return linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    width, device = len(weights["mix.bias"]), weights["mix.bias"].device
    lengths = [len(row) for row in rows]
    real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    positions = _positions(max(lengths), width)[real.nonzero()[:, 1]].to(device)
    real = real.to(device)

    # The wide layers see real tokens only; padding is added just for the attention.
    packed = layer("attend", layer("project", torch.cat(list(rows)).to(device)) + positions)
    padded = packed.new_zeros(*real.shape, 3 * width)
    padded[real] = packed
    query, key, value = padded.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    affinity = query @ key.transpose(2, 3) / math.sqrt(width // heads)
    attention = affinity.masked_fill(~real[:, None, None, :], -math.inf).softmax(dim=3)
    if dropout:
        kept = torch.rand(attention.shape, generator=generator) >= dropout
        attention = attention * kept.to(device) / (1 - dropout)

    # All that follows is linear, so the mean over tokens can come first.
    share = real / real.sum(dim=1, keepdim=True)
    pooled = (share[:, None, None, :] @ attention @ value).flatten(1)
    return layer("decide", layer("mix", pooled))[:, 0]


def _positions(length: int, width: int) -> Tensor:
    column = torch.arange(width)
    angles = torch.arange(length)[:, None] / 10_000 ** (column // 2 * 2 / width)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())
