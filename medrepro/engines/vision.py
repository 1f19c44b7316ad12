"""Images as embeddings. Threads decode and resize them ahead of need, and each is encoded once while it is recent."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from inspect import signature
from itertools import count, islice
from typing import Any

import torch

from medrepro.calls.types import Picture
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.recent import Recent

_AHEAD = 16  # images whose pixels wait in main memory
_GPU_THREADS = 8  # on a CPU there is one, since the model needs the cores


@dataclass(frozen=True)
class EncodedImage:
    number: int  # no other encoded image has it
    text: str  # what stands for it in a prompt
    features: torch.Tensor  # (depth, token, width): the embeddings, then what Qwen3-VL adds after its first blocks
    grid: torch.Tensor | None  # of its patches, for the models whose positions have three axes


class ImageEncoder:
    def __init__(self, network: Any, chat_format: ChatFormat, most_bytes: int) -> None:
        self._network, self._format = network, chat_format
        self._encoded = Recent[str, EncodedImage](most_bytes)
        self._numbers = count()
        self._threads = ThreadPoolExecutor(1 if network.device.type == "cpu" else _GPU_THREADS)
        self._expected: dict[str, Picture] = {}
        self._pixels: dict[str, Future[tuple[str, Any]]] = {}
        chat_format.tokenizer("")  # its first call changes its settings, which fails while another thread uses it

    def expect(self, pictures: Iterable[Picture]) -> None:
        """Name the images that will be asked for next, in order."""
        self._expected = {picture.digest: picture for picture in pictures if picture.digest not in self._encoded}
        self._pixels = {digest: pixels for digest, pixels in self._pixels.items() if digest in self._expected}
        self._prepare_next()

    def encode(self, picture: Picture) -> EncodedImage:
        if picture.digest not in self._encoded:
            self._expected.pop(picture.digest, None)
            pixels = self._pixels.pop(picture.digest, None) or self._threads.submit(self._format.pixels, picture)
            self._prepare_next()
            image = self._encode(*pixels.result())
            self._encoded.add(picture.digest, image, image.features.nbytes)
        return self._encoded[picture.digest]

    def forget(self) -> None:
        self._encoded.clear()
        self.expect([])

    def _prepare_next(self) -> None:
        for digest, picture in islice(self._expected.items(), _AHEAD):
            if digest not in self._pixels:
                self._pixels[digest] = self._threads.submit(self._format.pixels, picture)

    def _encode(self, text: str, inputs: Any) -> EncodedImage:
        encode, device = self._network.base_model.get_image_features, self._network.get_input_embeddings().weight.device
        taken = {name: inputs[name].to(device) for name in signature(encode).parameters if name in inputs}
        output = encode(**taken, return_dict=True)
        depths = [output.pooler_output, *(output.get("deepstack_features") or [])]
        features = torch.stack([_as_rows(depth).to(device) for depth in depths])
        return EncodedImage(next(self._numbers), text, features, inputs.get("image_grid_thw"))


def _as_rows(features: Any) -> torch.Tensor:
    """Join features that a model gives by image or by tile."""
    joined = features if isinstance(features, torch.Tensor) else torch.cat(list(features))
    return joined.flatten(end_dim=-2)
