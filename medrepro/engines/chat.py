"""`engine: transformers`: vision-language and text-only chat models in this process."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, GenerationConfig

from medrepro.calls.types import Call, Failure, Reply
from medrepro.engines.batching import ContinuousBatch
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.checkpoint import load_chat_format
from medrepro.engines.devices import free_memory
from medrepro.engines.drafts import Draft, Vocabulary, advance_all
from medrepro.engines.entry import Model
from medrepro.engines.families import why_not_covered
from medrepro.engines.tap import Tap
from medrepro.engines.torch_model import TorchEngine, load_network

_MOST_ROWS = 512  # on a GPU, if its memory holds them and the entry names no `batch_size`


class ChatModel(NamedTuple):
    format: ChatFormat
    network: Any
    ends: list[int]  # the tokens that end a reply
    context: int  # the most tokens of prompt and reply together


def load_chat_model(model: Model, folder: Path, device: torch.device) -> ChatModel:
    chat_format = load_chat_format(model, folder)
    loader = AutoModelForImageTextToText if chat_format.multimodal else AutoModelForCausalLM
    network = load_network(loader, model, folder, device)
    listed = network.generation_config.eos_token_id
    ends = {*(listed if isinstance(listed, list) else [listed]), chat_format.tokenizer.eos_token_id} - {None}
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", sys.maxsize)
    return ChatModel(chat_format, network, sorted(ends), min(positions, model.context or positions))


class ChatEngine(TorchEngine):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._format, self._network, self._ends, self._context = load_chat_model(model, self.folder, self.device)
        tokenizer = self._format.tokenizer
        # A checkpoint's own defaults (top-k, repetition penalty) would shape replies unseen.
        self._network.generation_config = GenerationConfig(eos_token_id=self._ends, pad_token_id=tokenizer.pad_token_id)
        self._vocabulary = Vocabulary(tokenizer, self._ends, self._format.special_ids.union(self._ends))
        self._tap = Tap(self._network, model)
        self._batch = None
        if why := why_not_covered(self._network.config):
            print(
                f"warning: models.{model.name}: there is no fast path for {why}, so each reply encodes its images and "
                "reads its prompt again. That is slower, and gives the same replies.",
                file=sys.stderr,
            )
        else:
            self._batch = ContinuousBatch(self._network, self._format, self._tap, self._draft)
            if model.batch_size is None and free_memory(self.device) is not None:
                self.calls_at_once = _MOST_ROWS

    def answer(self, queue: deque[Call], taken: dict[str, Call]) -> Iterator[Reply | Failure]:
        if self._batch is None:
            yield from super().answer(queue, taken)
            return
        with closing(self._batch.write(queue, taken, self.calls_at_once)) as ends:
            for end in ends:
                yield end if isinstance(end, Failure) else self._finished(end)

    def run_batch(self, calls: Sequence[Call]) -> Iterator[Reply]:
        """Decode any architecture with `generate`. A processor takes only batches that are alike in two ways."""
        groups: dict[tuple[bool, bool], list[Call]] = {}
        for call in calls:
            groups.setdefault((call.request.continues, bool(call.request.pictures)), []).append(call)
        for group in groups.values():
            yield from map(self._finished, self._generate(group))

    def forget(self) -> None:
        if self._batch:
            self._batch.forget()
        super().forget()

    def _draft(self, call: Call, prompt_tokens: int) -> Draft:
        return Draft(call, prompt_tokens, self._context, self._vocabulary, self._tap.layer(call.request))

    def _finished(self, draft: Draft) -> Reply:
        assert draft.finish
        text = self._format.whole_reply(draft.call.request, draft.text())
        reply = self.reply(draft.call, text, draft.finish, draft.prompt_tokens, len(draft.tokens))
        return replace(reply, logprobs=draft.logprobs, entropies=draft.entropies, hidden=draft.hidden())

    def _generate(self, calls: list[Call]) -> list[Draft]:
        inputs = self._format.encode([call.request for call in calls]).to(self.device)
        drafts = list(map(self._draft, calls, inputs["attention_mask"].sum(dim=1).tolist()))

        def force_our_choice(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            advance_all(drafts, scores, states)
            tokens = [[self._ends[0] if draft.done else draft.tokens[-1]] for draft in drafts]
            return torch.full_like(scores, -torch.inf).scatter_(1, torch.tensor(tokens, device=scores.device), 0)

        steps = max(draft.call.request.decoding.max_tokens + (draft.layer is not None) for draft in drafts)
        with self._tap.reading([draft.layer for draft in drafts]) as states:
            self._network.generate(**inputs, max_new_tokens=steps, do_sample=False, logits_processor=[force_our_choice])
        return drafts
