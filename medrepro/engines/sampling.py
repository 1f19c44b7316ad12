"""Choosing tokens. Each call draws from its own seed, so its reply does not depend on its batch."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from medrepro.calls.states import pack_states
from medrepro.calls.types import Call, Decoding, Finish
from medrepro.engines.constraint import Constraints
from medrepro.engines.tap import States


def pick_token(logits: torch.Tensor, decoding: Decoding, uniform: float) -> int:
    """Draw a token by nucleus sampling with the inverse CDF, from one uniform number in [0, 1)."""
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


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Any
    ends: Collection[int]
    special: Collection[int]  # the ends among them

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints(self.tokenizer, self.ends)


class Draft:
    """A reply being written. `layer` is the one whose states it keeps."""

    def __init__(
        self, call: Call, prompt_tokens: int, context: int, vocabulary: Vocabulary, layer: int | None = None
    ) -> None:
        if prompt_tokens >= context:
            raise ValueError(f"the prompt has {prompt_tokens} tokens and the model reads {context}")
        self.call, self.prompt_tokens, self.layer = call, prompt_tokens, layer
        self.tokens: list[int] = []
        self.finish: Finish | None = None
        self.logprobs: list[float] | None = [] if call.request.logprobs else None
        self.entropies: list[float] | None = [] if call.request.entropies else None
        self._states: list[torch.Tensor] = []
        self._awaits_state = layer is not None  # of the last prompt token, then of each valid one
        self._room = min(call.request.decoding.max_tokens, context - prompt_tokens)
        self._vocabulary = vocabulary
        self._constraint = vocabulary.constraints.start(call.request.schema) if call.request.schema else None
        self._random = random.Random(call.seed)

    @property
    def done(self) -> bool:
        """A token's state comes with the step after it, so a finished reply may need one more."""
        return self.finish is not None and not self._awaits_state

    def advance(self, logits: torch.Tensor, state: torch.Tensor | None = None) -> int | None:
        """Take what the model made of the last token, and choose the next unless the reply has finished."""
        if self._awaits_state:
            assert state is not None
            self._states.append(state.clone())
            self._awaits_state = False
        if self.finish:
            return None
        decoding = self.call.request.decoding
        allowed = self._constraint.allowed(logits) if self._constraint else logits
        token = pick_token(allowed, decoding, self._random.random())
        if self._constraint:
            self._constraint.take(token)
        self.tokens.append(token)
        if token not in self._vocabulary.special:
            self._measure(logits, token)
            self._awaits_state = self.layer is not None
        if token in self._vocabulary.ends or (decoding.stop and self._stop_at(self._decoded()) is not None):
            self.finish = "stop"
        elif len(self.tokens) == self._room:
            self.finish = "length"
        return token

    def _measure(self, logits: torch.Tensor, token: int) -> None:
        if self.logprobs is None and self.entropies is None:
            return
        logprobs = logits.double().log_softmax(dim=-1)  # in float32, all confident tokens would tie at 0
        if self.logprobs is not None:
            self.logprobs.append(float(logprobs[token]))
        if self.entropies is not None:
            self.entropies.append(float(torch.special.entr(logprobs.exp()).sum()))

    def hidden(self) -> bytes | None:
        return None if self.layer is None else pack_states(torch.stack(self._states).numpy())

    def text(self) -> str:
        text = self._decoded()
        return text[: self._stop_at(text)]

    def _decoded(self) -> str:
        valid = [token for token in self.tokens if token not in self._vocabulary.special]
        return str(self._vocabulary.tokenizer.decode(valid, skip_special_tokens=True))

    def _stop_at(self, text: str) -> int | None:
        """Return where the first stop string begins. White space before the first word stops nothing."""
        start = len(text) - len(text.lstrip())
        found = (text.find(stop, start) for stop in self.call.request.decoding.stop)
        return min((at for at in found if at >= 0), default=None)


def advance_all(drafts: Sequence[Draft], logits: torch.Tensor, states: States) -> list[int | None]:
    """Advance every draft of a batch by one token."""
    return [
        draft.advance(scores, None if draft.layer is None else states[draft.layer][row])
        for row, (draft, scores) in enumerate(zip(drafts, logits.float().cpu(), strict=True))
    ]
