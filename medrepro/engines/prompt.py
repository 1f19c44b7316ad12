"""A request as a text model reads it: tokens, their positions, and the embeddings of its images."""

from typing import Any

import torch

from medrepro.calls.types import Request
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.families import BIDIRECTIONAL_IMAGES
from medrepro.engines.vision import ImageEncoder


class Prompt:
    """Its head runs to the last token of its last image, and is empty if it has no image. The rest is its tail."""

    def __init__(self, request: Request, network: Any, chat_format: ChatFormat, encoder: ImageEncoder) -> None:
        self._network, self._images = network, [encoder.encode(picture) for picture in request.pictures]
        self.tokens = chat_format.token_ids(request, [image.text for image in self._images])
        image_token = network.config.image_token_id if self._images else None
        self._places = [place for place, token in enumerate(self.tokens) if token == image_token]
        numbers = [image.number for image in self._images for _ in range(image.features.shape[1])]
        if len(numbers) != len(self._places):
            raise ValueError(f"the prompt has {len(self._places)} image tokens, and its images give {len(numbers)}")
        self.head = self._places[-1] + 1 if self._places else 0
        if self.head == len(self.tokens):
            raise ValueError("the chat template must end the prompt with text")
        names = list(self.tokens)
        for place, number in zip(self._places, numbers, strict=True):
            names[place] = -1 - number
        self.names = tuple(names)  # like the tokens, but those of two images differ
        self._head_positions = self._positions()
        self.shift = int(self._head_positions.max()) + 1 - self.head if self.head else 0  # from place to position

    def _positions(self) -> torch.Tensor:
        """Return the positions of the head. Qwen numbers an image's tokens by time, row and column."""
        if not (grids := [image.grid for image in self._images if image.grid is not None]):
            return torch.arange(self.head)[None]
        ids = torch.tensor([self.tokens[: self.head]])
        kinds = (ids == self._network.config.image_token_id).int()
        return torch.as_tensor(self._network.base_model.get_rope_index(ids, kinds, image_grid_thw=torch.cat(grids))[0])

    def head_inputs(self, start: int) -> dict[str, Any]:
        """Return the text model's inputs for the head, from the token at `start` on."""
        embed = self._network.get_input_embeddings()
        names = torch.tensor([self.names[start : self.head]], device=embed.weight.device)
        is_image, embeddings = names < 0, embed(names.clamp(min=0))
        skipped = sum(place < start for place in self._places)
        first, *deeper = torch.cat([image.features for image in self._images], dim=1)[:, skipped:].to(embeddings.dtype)
        inputs: dict[str, Any] = {
            "inputs_embeds": embeddings.masked_scatter(is_image[..., None], first),
            "position_ids": self._head_positions[..., start:].to(names.device),
        }
        return inputs | ({"visual_pos_masks": is_image, "deepstack_visual_embeds": deeper} if deeper else {})

    def head_sight(self, start: int) -> torch.Tensor | None:
        """Return the last place that each token of the head sees, from `start` on, unless that is its own."""
        if self._network.config.model_type not in BIDIRECTIONAL_IMAGES:
            return None
        sight = list(range(self.head))
        for place in reversed(self._places[:-1]):
            if self.names[place + 1] < 0:
                sight[place] = sight[place + 1]
        return torch.tensor([sight[start:]])
