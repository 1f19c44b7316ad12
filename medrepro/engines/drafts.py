"""Replies that are being written. Each draws from its own seed, so it does not depend on its batch."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from medrepro.calls.states import pack_states
from medrepro.calls.types import Call, Finish
from medrepro.engines.constraint import Constraints
from medrepro.engines.sampling import Choice, choose
from medrepro.engines.tap import States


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
        self.most_tokens = min(call.request.decoding.max_tokens, context - prompt_tokens)
        self.tokens: list[int] = []
        self.finish: Finish | None = None
        self.logprobs: list[float] | None = [] if call.request.logprobs else None
        self.entropies: list[float] | None = [] if call.request.entropies else None
        self.awaits_state = layer is not None  # of the last prompt token, then of each valid one
        self.constraint = vocabulary.constraints.start(call.request.schema) if call.request.schema else None
        self.random = random.Random(call.seed)
        self._states: list[torch.Tensor] = []
        self._vocabulary = vocabulary

    @property
    def done(self) -> bool:
        """A token's state comes with the step after it, so a finished reply may need one more."""
        return self.finish is not None and not self.awaits_state

    def keep_state(self, state: torch.Tensor) -> None:
        self._states.append(state.clone())  # it stays on the device until the reply is done
        self.awaits_state = False

    def append(self, choice: Choice) -> None:
        if (token := choice.token) is None:
            raise FloatingPointError("the model gave no finite logits; try `dtype: float32`")
        if self.constraint:
            self.constraint.take(token)
        self.tokens.append(token)
        if token not in self._vocabulary.special:
            if self.logprobs is not None:
                self.logprobs.append(choice.logprob)
            if self.entropies is not None:
                self.entropies.append(choice.entropy)
            self.awaits_state = self.layer is not None
        stops = self.call.request.decoding.stop
        if token in self._vocabulary.ends or (stops and self._stop_at(self._decoded()) is not None):
            self.finish = "stop"
        elif len(self.tokens) == self.most_tokens:
            self.finish = "length"

    def hidden(self) -> bytes | None:
        return None if self.layer is None else pack_states(torch.stack(self._states).float().cpu().numpy())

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


def advance_all(drafts: Sequence[Draft], logits: torch.Tensor, states: States) -> None:
    """Give each draft what the model made of its last token, and its next token unless it has finished."""
    for row, draft in enumerate(drafts):
        if draft.layer is not None and draft.awaits_state:
            draft.keep_state(states[draft.layer][row])
    rows = [row for row, draft in enumerate(drafts) if not draft.finish]
    if not rows:
        return
    if len(rows) < len(drafts):
        drafts, logits = [drafts[row] for row in rows], logits[rows]
    allowed = logits.clone() if any(draft.constraint for draft in drafts) else logits
    for row, draft in enumerate(drafts):
        if draft.constraint:
            allowed[row] = draft.constraint.allowed(logits[row])
    requests = [draft.call.request for draft in drafts]
    choices = choose(
        logits,
        [request.decoding for request in requests],
        [draft.random.random() for draft in drafts],
        allowed=allowed,
        measure=any(request.logprobs or request.entropies for request in requests),
    )
    for draft, choice in zip(drafts, choices, strict=True):
        draft.append(choice)
