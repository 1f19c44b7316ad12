"""Choosing tokens. Each call draws from its own seed, so its reply does not depend on its batch."""

import random
from collections.abc import Collection
from typing import Any

import torch

from medrepro.calls.types import Call, Decoding, Finish


def pick_token(logits: torch.Tensor, decoding: Decoding, uniform: float) -> int:
    """Nucleus sampling by inverse CDF, from one uniform number in [0, 1)."""
    if not logits.max().isfinite():
        raise FloatingPointError("the model gave no finite logits; try `dtype: float32`")
    if decoding.temperature == 0:
        return int(logits.argmax())
    probabilities = (logits.double() / decoding.temperature).softmax(dim=-1)
    top = probabilities.topk(min(256, len(probabilities)))  # spares most steps a sort of the whole vocabulary
    if top.values.sum() < decoding.top_p:
        top = probabilities.topk(len(probabilities))
    cumulative = top.values.cumsum(dim=0)
    nucleus = cumulative[: int((cumulative < decoding.top_p).sum()) + 1]
    return int(top.indices[int((nucleus <= uniform * nucleus[-1]).sum())])


class Draft:
    """A reply being written."""

    def __init__(self, call: Call, prompt_tokens: int, context: int, tokenizer: Any, ends: Collection[int]) -> None:
        if prompt_tokens >= context:
            raise ValueError(f"the prompt has {prompt_tokens} tokens and the model reads {context}")
        self.call, self.prompt_tokens = call, prompt_tokens
        self.tokens: list[int] = []
        self.finish: Finish | None = None
        self.logprobs: list[float] | None = [] if call.request.logprobs else None
        self._room = min(call.request.decoding.max_tokens, context - prompt_tokens)
        self._tokenizer, self._ends = tokenizer, ends
        self._random = random.Random(call.seed)

    def advance(self, logits: torch.Tensor) -> int:
        decoding = self.call.request.decoding
        token = pick_token(logits, decoding, self._random.random())
        self.tokens.append(token)
        if self.logprobs is not None:
            self.logprobs.append(float(logits.log_softmax(dim=-1)[token]))
        if token in self._ends or (decoding.stop and self._stop_at(self._decoded()) is not None):
            self.finish = "stop"
        elif len(self.tokens) == self._room:
            self.finish = "length"
        return token

    def text(self) -> str:
        text = self._decoded()
        return text[: self._stop_at(text)]

    def _decoded(self) -> str:
        return str(self._tokenizer.decode([t for t in self.tokens if t not in self._ends], skip_special_tokens=True))

    def _stop_at(self, text: str) -> int | None:
        """Where the first stop string begins. White space before the first word stops nothing."""
        start = len(text) - len(text.lstrip())
        found = (text.find(stop, start) for stop in self.call.request.decoding.stop)
        return min((at for at in found if at >= 0), default=None)
