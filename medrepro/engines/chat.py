"""`engine: transformers`: vision-language and text-only chat models in this process."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    GenerationConfig,
)

from medrepro.calls.types import Call, Reply
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.entry import Model
from medrepro.engines.reuse import ReusingDecoder
from medrepro.engines.sampling import Draft
from medrepro.engines.torch_model import TorchEngine
from medrepro.errors import MedreproError
from medrepro.files.config import suggest


class ChatEngine(TorchEngine):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        multimodal = type(self.load(AutoConfig)) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        if model.vision and not multimodal:
            raise MedreproError(
                f"models.{model.name}: {model.id} reads text only. Add `vision: false` to run it without images."
            )
        processor = self.load(AutoProcessor if multimodal else AutoTokenizer)
        self._check(processor)
        self._format = ChatFormat(processor, model.processor)
        self._network = self.load_weights(AutoModelForImageTextToText if multimodal else AutoModelForCausalLM)

        tokenizer, ends = self._format.tokenizer, self._network.generation_config.eos_token_id
        self._ends = sorted({*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None})
        # A checkpoint's own defaults (top-k, repetition penalty) would shape replies unseen.
        self._network.generation_config = GenerationConfig(eos_token_id=self._ends, pad_token_id=tokenizer.pad_token_id)
        self._context = getattr(self._network.config.get_text_config(), "max_position_embeddings", sys.maxsize)
        self._reusing = ReusingDecoder(self._network, self._format) if ReusingDecoder.covers(self._network) else None

    def _check(self, processor: Any) -> None:
        if not processor.chat_template:
            raise MedreproError(f"models.{self.entry.name}: {self.entry.id} has no chat template. Use a chat model.")
        images = getattr(processor, "image_processor", None)
        known = list(images.valid_kwargs.__annotations__) if images else []
        for key in self.entry.processor:
            if key not in known:  # transformers would ignore it
                raise MedreproError(f"models.{self.entry.name}.processor: unknown key '{key}', {suggest(key, known)}")

    def run_batch(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for draft in self._reusing.write(calls, self._draft) if self._reusing else self._plain(calls):
            assert draft.finish
            yield self.reply(draft.call, draft.text(), draft.finish, draft.prompt_tokens, len(draft.tokens))

    def _draft(self, call: Call, prompt_tokens: int) -> Draft:
        return Draft(call, prompt_tokens, self._context, self._format.tokenizer, self._ends)

    def _plain(self, calls: Sequence[Call]) -> Iterator[Draft]:
        """Any architecture, through `generate`. Processors take only batches that are alike in these two ways."""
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
            for row, (draft, logits) in enumerate(zip(drafts, scores.float().cpu(), strict=True)):
                forced[row, self._ends[0] if draft.finish else draft.advance(logits)] = 0
            return forced

        longest = max(call.request.decoding.max_tokens for call in calls)
        self._network.generate(**inputs, max_new_tokens=longest, do_sample=False, logits_processor=[force_our_choice])
        return drafts
