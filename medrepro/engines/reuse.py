"""Decoding for many prompts on few images: each image is encoded once, and a prompt's known start is not read again.

It covers Llama and Idefics3 (SmolLM2, SmolVLM), whose images are plain embeddings and whose positions are one count.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from inspect import signature
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import Cache, DynamicCache, DynamicLayer

from medrepro.calls.types import Call, Picture, Request
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.sampling import Draft, advance_all
from medrepro.engines.tap import States, Tap
from medrepro.images import load_image

PREFIX_BYTES = 2**30
IMAGES_KEPT = 256


class _Prefixes:
    """Recent prompts' attention states, each shaped (layer, key or value, head, token, width)."""

    def __init__(self) -> None:
        self._states: OrderedDict[tuple[object, ...], torch.Tensor] = OrderedDict()

    def longest(self, prompt: tuple[object, ...]) -> torch.Tensor | None:
        def shared(other: tuple[object, ...]) -> int:
            pairs = enumerate(zip(prompt, other, strict=False))
            return next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(prompt), len(other)))

        best = max(self._states, key=shared, default=())
        if not (length := shared(best)):
            return None
        self._states.move_to_end(best)
        return self._states[best][..., :length, :]

    def add(self, prompt: tuple[object, ...], states: torch.Tensor) -> None:
        self._states[prompt] = states
        while sum(kept.nbytes for kept in self._states.values()) > PREFIX_BYTES:
            self._states.popitem(last=False)


class _RoomyLayer(DynamicLayer):
    """Writes each step in place. The stock layer copies all its states per token, which dominates on a CPU."""

    def __init__(self, states: torch.Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lazy_initialization(states[0], states[1])
        self._show(states, states.shape[-2])

    def _show(self, buffer: torch.Tensor, length: int) -> None:
        self._buffer, self._length = buffer, length
        self.keys, self.values = buffer[..., :length, :]

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        buffer = self._buffer if self._length < self._buffer.shape[-2] else pad(self._buffer, (0, 0, 0, 64))
        buffer[..., self._length, :] = torch.stack([key_states, value_states])[..., 0, :]
        self._show(buffer, self._length + 1)
        return self.keys, self.values

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        self._show(self._buffer[:, indices], self._length)


class ReusingDecoder:
    @staticmethod
    def covers(network: Any) -> bool:
        text = network.config.get_text_config()
        fixed_positions = text.model_type == "llama" and text.rope_parameters["rope_type"] in ("default", "llama3")
        return fixed_positions and network.config.model_type in ("llama", "idefics3")

    def __init__(self, network: Any, chat_format: ChatFormat, tap: Tap) -> None:
        self._network, self._format, self._tap = network, chat_format, tap
        self._text_model = getattr(network.model, "text_model", network.model)
        self._image_token: int = getattr(network.config, "image_token_id", -1)
        self._prefixes = _Prefixes()
        self._image = lru_cache(IMAGES_KEPT)(self._encode_image)
        # transformers renamed the argument, and vLLM holds it at a version from before that.
        self._cache_argument = (
            "cache" if "cache" in signature(self._text_model.forward).parameters else "past_key_values"
        )

    def forget(self) -> None:
        self._prefixes = _Prefixes()
        self._image.cache_clear()

    def _forward(self, cache: Cache, drafts: list[Draft], **inputs: torch.Tensor) -> tuple[torch.Tensor, States]:
        """Return, at the last token, what the output layer reads and the states that the drafts keep."""
        with self._tap.reading([draft.layer for draft in drafts]) as tapped:
            hidden = self._text_model(**inputs, **{self._cache_argument: cache}).last_hidden_state
        return hidden[:, -1], tapped

    def write(self, calls: Sequence[Call], start: Callable[[Call, int], Draft]) -> Iterator[Draft]:
        """Yield each draft as it finishes."""
        prompts = [self._embed(call.request) for call in calls]
        drafts = [start(call, len(names)) for call, (names, _) in zip(calls, prompts, strict=True)]
        hidden, tapped, cache, mask = self._read(prompts, drafts)
        while True:
            chosen = advance_all(drafts, self._network.lm_head(hidden), tapped)
            yield from (draft for draft in drafts if draft.done)
            live = [row for row, draft in enumerate(drafts) if not draft.done]
            if not live:
                return
            if len(live) < len(drafts):
                cache.batch_select_indices(torch.tensor(live, device=mask.device))
                drafts, mask = [drafts[row] for row in live], mask[live]
            tokens = torch.tensor([[chosen[row]] for row in live], device=mask.device)
            positions = mask.sum(dim=1, keepdim=True)
            mask = pad(mask, (0, 1), value=1)
            hidden, tapped = self._forward(cache, drafts, input_ids=tokens, attention_mask=mask, position_ids=positions)

    def _encode_image(self, picture: Picture) -> tuple[list[int], torch.Tensor]:
        """Return the tokens that stand for an image, and their embeddings."""
        processor = self._format.processor
        inputs = processor(
            text=processor.image_token,
            images=[load_image(picture.path)],
            add_special_tokens=False,
            return_tensors="pt",
            **self._format.image_settings,
        ).to(self._network.device)
        ids = inputs["input_ids"][0]
        features = self._network.model.get_image_features(
            inputs["pixel_values"], inputs.get("pixel_attention_mask"), return_dict=True
        ).pooler_output
        embeddings = self._text_model.embed_tokens(ids)
        embeddings[ids == self._image_token] = torch.cat(list(features)).to(embeddings.dtype)  # by image, or by tile
        return ids.tolist(), embeddings

    def _embed(self, request: Request) -> tuple[tuple[object, ...], torch.Tensor]:
        """Return a prompt's embeddings, and a name for each that tells one image's tokens from another's."""
        ids, pictures = self._format.token_ids(request), request.pictures
        if ids.count(self._image_token) != len(pictures):
            raise ValueError("the chat template did not place every image")
        words = self._text_model.embed_tokens(torch.tensor(ids, device=self._network.device)).split(1)
        names: list[object] = []
        embeddings = []
        for token, word in zip(ids, words, strict=True):
            if token == self._image_token:
                picture = pictures.pop(0)
                image_ids, image = self._image(picture)
                names += [(picture.digest, image_id) for image_id in image_ids]
                embeddings.append(image)
            else:
                names.append(token)
                embeddings.append(word)
        return tuple(names), torch.cat(embeddings)

    def _read(
        self, prompts: list[tuple[tuple[object, ...], torch.Tensor]], drafts: list[Draft]
    ) -> tuple[torch.Tensor, States, Cache, torch.Tensor]:
        """Read each prompt alone, then pack them, padded on the left: what `_forward` gives, the cache and the mask."""
        read = {}
        for names, embeddings in dict(prompts).items():  # samples of one prompt share its reading
            known = self._prefixes.longest(names[:-1])
            cache = DynamicCache() if known is None else DynamicCache([(k[None], v[None]) for k, v in known])
            last, tapped = self._forward(cache, drafts, inputs_embeds=embeddings[None, cache.get_seq_length() :])
            read[names] = last[0], torch.stack([torch.cat([keys, values]) for keys, values, *_ in cache]), tapped
            self._prefixes.add(names, read[names][1])
        hidden, states, taps = zip(*(read[names] for names, _ in prompts), strict=True)
        tapped = {layer: torch.cat([one[layer] for one in taps]) for layer in taps[0]}
        lengths = torch.tensor([len(names) for names, _ in prompts], device=self._network.device)
        width = int(lengths.max())
        layers = [
            _RoomyLayer(torch.stack([pad(row, (0, 0, width - row.shape[-2], 0)) for row in layer], dim=1))
            for layer in zip(*states, strict=True)
        ]
        mask = torch.arange(width, device=lengths.device) >= width - lengths[:, None]
        return torch.stack(hidden), tapped, Cache(layers=[*layers]), mask.long()
