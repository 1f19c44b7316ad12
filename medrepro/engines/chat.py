"""`engine: transformers`: vision-language and text-only chat models in this process."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, GenerationConfig

from medrepro.calls.types import Call, Reply
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.checkpoint import load_chat_format
from medrepro.engines.entry import Model
from medrepro.engines.reuse import ReusingDecoder
from medrepro.engines.sampling import Draft, Vocabulary, advance_all
from medrepro.engines.tap import Tap
from medrepro.engines.torch_model import TorchEngine, load_network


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
        covered = ReusingDecoder.covers(self._network)
        self._reusing = ReusingDecoder(self._network, self._format, self._tap) if covered else None

    def run_batch(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for draft in self._reusing.write(calls, self._draft) if self._reusing else self._plain(calls):
            assert draft.finish
            text = self._format.whole_reply(draft.call.request, draft.text())
            reply = self.reply(draft.call, text, draft.finish, draft.prompt_tokens, len(draft.tokens))
            yield replace(reply, logprobs=draft.logprobs, entropies=draft.entropies, hidden=draft.hidden())

    def forget(self) -> None:
        if self._reusing:
            self._reusing.forget()
        super().forget()

    def _draft(self, call: Call, prompt_tokens: int) -> Draft:
        return Draft(call, prompt_tokens, self._context, self._vocabulary, self._tap.layer(call.request))

    def _plain(self, calls: Sequence[Call]) -> Iterator[Draft]:
        """Decode any architecture with `generate`. A processor takes only batches that are alike in two ways."""
        groups: dict[tuple[bool, bool], list[Call]] = {}
        for call in calls:
            groups.setdefault((call.request.continues, bool(call.request.pictures)), []).append(call)
        for group in groups.values():
            yield from self._generate(group)

    def _generate(self, calls: list[Call]) -> list[Draft]:
        inputs = self._format.encode([call.request for call in calls]).to(self.device)
        drafts = list(map(self._draft, calls, inputs["attention_mask"].sum(dim=1).tolist()))

        def force_our_choice(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(scores, -torch.inf)
            for row, token in enumerate(advance_all(drafts, scores, states)):
                forced[row, self._ends[0] if token is None else token] = 0
            return forced

        steps = max(draft.call.request.decoding.max_tokens + (draft.layer is not None) for draft in drafts)
        with self._tap.reading([draft.layer for draft in drafts]) as states:
            self._network.generate(**inputs, max_new_tokens=steps, do_sample=False, logits_processor=[force_our_choice])
        return drafts
