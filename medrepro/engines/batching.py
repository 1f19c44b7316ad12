"""Continuous batching: all rows write a token at each step, and waiting calls take the places of finished ones."""

from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch

from medrepro.calls.types import Call, Failure, Message
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.devices import memory_budget
from medrepro.engines.drafts import Draft, advance_all
from medrepro.engines.prompt import Prompt
from medrepro.engines.reuse import PromptReader
from medrepro.engines.slots import Slots
from medrepro.engines.tap import Tap
from medrepro.engines.vision import ImageEncoder

_JOINING_SHARE = 8  # new rows wait until this part of the batch is free, since reading prompts holds up all the others


@dataclass
class _Row:
    """A draft in the slot of the same index. The slot holds all its tokens but the last, which the next step reads."""

    draft: Draft
    last_prompt_token: int
    shift: int  # from a token's place to its position

    @property
    def held(self) -> int:
        return self.draft.prompt_tokens + len(self.draft.tokens) - 1

    @property
    def last_token(self) -> int:
        return self.draft.tokens[-1] if self.draft.tokens else self.last_prompt_token

    @property
    def most_tokens(self) -> int:
        return self.draft.prompt_tokens + self.draft.most_tokens


class ContinuousBatch:
    """`start` makes a call's draft, given the length of its prompt."""

    def __init__(self, network: Any, chat_format: ChatFormat, tap: Tap, start: Callable[[Call, int], Draft]) -> None:
        self._network, self._format, self._tap, self._start = network, chat_format, tap, start
        budget = memory_budget(network)
        self._slots = Slots(network, budget.slots)
        self._reader = PromptReader(network, self._slots, budget.prompts)
        self._images = ImageEncoder(network, chat_format, budget.images)
        self._rows: list[_Row] = []

    def forget(self) -> None:
        self._reader.forget()
        self._images.forget()

    def write(self, queue: deque[Call], taken: dict[str, Call], most_rows: int) -> Generator[Draft | Failure]:
        """Take calls as there is room, note each in `taken`, and yield its draft when it is done."""
        try:
            while queue or self._rows:
                room = self._room(most_rows, max((row.most_tokens for row in self._rows), default=0))
                if queue and room - len(self._rows) >= max(1, room // _JOINING_SHARE):
                    yield from self._join(queue, taken, most_rows)
                if self._rows:
                    yield from self._step()
        finally:
            self._rows = []
            self._slots.release()
            self._images.expect([])

    def _room(self, most_rows: int, tokens: int) -> int:
        return int(max(1, min(most_rows, self._slots.most_rows(tokens))))

    @torch.inference_mode()
    def _join(self, queue: deque[Call], taken: dict[str, Call], most_rows: int) -> list[Failure]:
        """Add as many calls as fit, and return those that cannot be answered."""
        self._images.expect(picture for call in islice(queue, 2 * most_rows) for picture in call.request.pictures)
        joining: dict[tuple[Message, ...], tuple[Prompt, list[_Row]]] = {}
        failures, count = [], len(self._rows)
        widest = max((row.most_tokens for row in self._rows), default=0)
        while queue and count < self._room(most_rows, widest):
            call = queue.popleft()
            taken[call.key] = call
            messages = call.request.messages
            try:
                prompt, rows = joining.get(messages) or (self._prompt(call), [])
                row = _Row(self._start(call, len(prompt.tokens)), prompt.tokens[-1], prompt.shift)
            except ValueError as error:  # such as a prompt that is too long; the running rows go on
                failures.append(Failure(call.key, f"{type(error).__name__}: {error}"))
                continue
            if count >= self._room(most_rows, widest := max(widest, row.most_tokens)):
                queue.appendleft(taken.pop(call.key))
                break
            joining[messages], count = (prompt, [*rows, row]), count + 1
        self._read(list(joining.values()))
        return failures

    def _prompt(self, call: Call) -> Prompt:
        return Prompt(call.request, self._network, self._format, self._images)

    def _read(self, joining: list[tuple[Prompt, list[_Row]]]) -> None:
        """Read each prompt into the slot of its first row, and copy it to those of the others."""
        prompts = {}
        for prompt, rows in joining:
            prompts[len(self._rows)] = prompt
            self._rows += rows
        self._reader.read(prompts, len(self._rows), max((row.held + 1 for row in self._rows), default=0))
        for slot, (_, rows) in zip(prompts, joining, strict=True):
            if len(rows) > 1:
                self._slots.copy(slot, slice(slot + 1, slot + len(rows)), rows[0].held)

    @torch.inference_mode()
    def _step(self) -> list[Draft]:
        """Advance every row by a token, and take out those that are done."""
        rows, drafts = self._rows, [row.draft for row in self._rows]
        starts = [row.held for row in rows]
        self._slots.reserve(len(rows), max(starts) + 1)
        inputs = torch.tensor([[row.last_token for row in rows], [row.held + row.shift for row in rows]])
        tokens, positions = inputs.to(self._network.device)[..., None]
        with self._tap.reading([draft.layer for draft in drafts]) as states:
            output = self._slots.run(self._network, range(len(rows)), starts, input_ids=tokens, position_ids=positions)
        advance_all(drafts, output.logits[:, -1], states)
        self._close_gaps()
        return [draft for draft in drafts if draft.done]

    def _close_gaps(self) -> None:
        """Move the last rows into the slots of those that are done, so that the slots in use stay one block."""
        rows = self._rows
        live = [slot for slot, row in enumerate(rows) if not row.draft.done]
        gaps = [slot for slot in range(len(live)) if rows[slot].draft.done]
        if moving := live[len(live) - len(gaps) :]:
            self._slots.copy(moving, gaps, max(rows[slot].held for slot in moving))
        for gap, slot in zip(gaps, moving, strict=True):
            rows[gap] = rows[slot]
        del rows[len(live) :]
