"""Choosing and measuring the next token of every row of a batch, on the device that holds the logits.

A row's token follows from its logits and one uniform number, by the inverse of the nucleus' cumulative distribution.
Tokens are in order of falling probability, and equal ones in order of their ids, so the other rows play no part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from medrepro.calls.types import Decoding

_CANDIDATES = 256  # nearly every draw is settled among the likeliest tokens, with no sort of the whole vocabulary
_CPU_LOGITS, _GPU_LOGITS = 2**20, 2**25  # worked on at once: what fits in a CPU's cache, or in a GPU's spare memory


class Choice(NamedTuple):
    token: int | None  # None if the logits are not finite
    logprob: float  # before temperature, top-p and any constraint; NaN unless it was measured
    entropy: float


def choose(
    logits: torch.Tensor,
    decodings: Sequence[Decoding],
    uniforms: Sequence[float],
    *,
    allowed: torch.Tensor | None = None,
    measure: bool = True,
) -> list[Choice]:
    """Draw a token for each row, from a number in [0, 1). `allowed` is the logits with forbidden tokens at -inf."""
    allowed = logits if allowed is None else allowed
    if logits.device.type == "mps":  # it has no float64
        logits, allowed = logits.cpu(), allowed.cpu()
    rules = [
        (decoding.temperature, decoding.top_p, uniform) if decoding.temperature else (1.0, 1.0, 0.0)
        for decoding, uniform in zip(decodings, uniforms, strict=True)
    ]
    settings = torch.tensor(rules, dtype=torch.float64).to(logits.device)
    greedy, vocabulary = not any(decoding.temperature for decoding in decodings), logits.shape[1]
    at_once = max(1, (_CPU_LOGITS if logits.is_cpu else _GPU_LOGITS) // vocabulary)

    def attempt(rows: slice | list[int], candidates: int) -> list[list[float]]:
        found = []
        for raw, some, how in zip(*(each[rows].split(at_once) for each in (logits, allowed, settings)), strict=True):
            peak = some.amax(dim=1, keepdim=True)
            if greedy:
                tokens, settled = some.argmax(dim=1, keepdim=True), torch.ones_like(peak)
            else:
                tokens, settled = _draw(_widened(some), how, candidates)
            measures = _measure(_widened(raw), tokens) if measure else [torch.full_like(peak, torch.nan)] * 2
            found.append(torch.cat([x.double() for x in (peak.isfinite(), settled, tokens, *measures)], dim=1))
        return torch.cat(found).tolist()  # the only copy from the device

    found = attempt(slice(None), min(_CANDIDATES, vocabulary))
    if unsettled := [row for row, (finite, settled, *_) in enumerate(found) if finite and not settled]:
        for row, again in zip(unsettled, attempt(unsettled, vocabulary), strict=True):
            found[row] = again
    return [Choice(int(token) if finite else None, logprob, entropy) for finite, _, token, logprob, entropy in found]


def _widened(logits: torch.Tensor) -> torch.Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def _draw(logits: torch.Tensor, settings: torch.Tensor, candidates: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw among each row's likeliest tokens, and say whether the whole vocabulary would have given the same token."""
    temperature, top_p, uniform = settings.split(1, dim=1)
    whole = candidates == logits.shape[1]
    if whole:
        values, ids = logits.sort(descending=True, stable=True)
    else:
        ids = logits.topk(candidates, sorted=False).indices.sort().values
        values, order = logits.gather(1, ids).sort(descending=True, stable=True)
        ids = ids.gather(1, order)
    peak = values[:, :1]
    cumulative = ((values.double() - peak) / temperature).exp_().cumsum(dim=1)
    total = cumulative[:, -1:]
    if not whole:
        others = (logits - peak).div_(temperature.to(logits.dtype)).exp_().scatter_(1, ids, 0)
        total = total + others.sum(dim=1, keepdim=True)
    edge = (cumulative < top_p * total).sum(dim=1, keepdim=True)  # the place of the nucleus' last token
    nucleus = torch.where(top_p < 1, cumulative.gather(1, edge.clamp(max=candidates - 1)), total)
    place = (cumulative <= uniform * nucleus).sum(dim=1, keepdim=True).clamp(max=candidates - 1)
    # A token as likely as the last candidate may have an equal with a lower id among the others.
    settled = (values.gather(1, place) > values[:, -1:]) & ((edge < candidates) | (top_p == 1))
    return ids.gather(1, place), settled


def _measure(logits: torch.Tensor, tokens: torch.Tensor) -> list[torch.Tensor]:
    """Return the tokens' log-probabilities, and the entropies.

    The likeliest token's weight of 1 is kept out of the sums. With it, all confident tokens would round to 0.
    """
    peak, likeliest = logits.max(dim=1, keepdim=True)
    shifted = logits - peak
    weights = shifted.exp().scatter_(1, likeliest, 0)
    others = weights.sum(dim=1, keepdim=True).double()
    moment = weights.mul_(shifted).nansum(dim=1, keepdim=True)  # an impossible token gives 0 times -inf
    return [logits.gather(1, tokens).double() - peak - others.log1p(), others.log1p() - moment / (1 + others)]
