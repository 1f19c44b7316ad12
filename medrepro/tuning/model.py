"""A frozen chat model, and its loss on a reply."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from medrepro.calls.types import Message, Request
from medrepro.engines.chat import load_chat_model
from medrepro.engines.entry import Model
from medrepro.engines.pins import model_files
from medrepro.engines.torch_model import pick_device
from medrepro.errors import MedreproError
from medrepro.tuning.recipe import TrainingExample

IMAGE_BYTES = 2**33
_MARK = "Reply"


class TrainableModel:
    def __init__(self, model: Model) -> None:
        self._model, self.device = model, pick_device(model)
        self._format, self.network, self._ends, self._context = load_chat_model(model, model_files(model), self.device)
        self._images = _Images(getattr(self.network.base_model, "get_image_features", None), self.device)
        if self._images.encode:
            self.network.base_model.get_image_features = self._images

    def linear_layers(self) -> list[str]:
        """Name the linear layers of the language model's blocks: no vision tower, connector or output layer."""
        inside = {module for module in self.network.get_decoder().modules() if isinstance(module, torch.nn.Linear)}
        return [name for name, module in self.network.named_modules() if module in inside]

    def reply_ids(self, example: TrainingExample) -> list[int]:
        """Return the tokens that the model has to write after an engine's prompt, up to the end of its turn."""
        request = example.request
        asked, begun = request.messages, []
        if request.continues:
            asked, begun = asked[:-1], list(asked[-1].parts)
        whole = Message("assistant", ("".join(map(str, [*begun, example.reply])),))
        prompt, text = self._format.text(request), self._format.text(replace(request, messages=(*asked, whole)))
        if not text.startswith(prompt):
            raise MedreproError(
                f"models.{self._model.name}: its chat template writes a finished reply after another prompt than it "
                "asks with, so it cannot be trained. Give it a `chat_template` that does not."
            )
        return [*self._ids(text.removeprefix(prompt)), self._end(request)]

    def _ids(self, text: str) -> list[int]:
        return list(self._format.tokenizer(text, add_special_tokens=False)["input_ids"])

    def _end(self, request: Request) -> int:
        """Return the token with which the template ends a reply, among those that stop an engine."""
        turns = (Message("user", ("?",)), Message("assistant", (_MARK,)), Message("user", ("?",)))
        after = self._format.text(replace(request, messages=turns)).rpartition(_MARK)[2]
        own = self._format.tokenizer.eos_token_id
        return int(next((token for token in self._ids(after) if token in self._ends), own))

    def loss(self, request: Request, reply: list[int]) -> torch.Tensor:
        """Return the cross-entropy, summed over the reply's tokens alone."""
        inputs = dict(self._format.encode([request]).to(self.device))
        if (length := inputs["input_ids"].shape[1] + len(reply)) > self._context:
            raise MedreproError(f"prompt and reply have {length} tokens, and the model reads {self._context}")
        wanted = torch.tensor(reply, device=self.device)
        read = wanted[None, :-1]
        added = {"input_ids": read, "attention_mask": torch.ones_like(read)}
        added |= {name: torch.zeros_like(read) for name in inputs if name.endswith("token_type_ids")}
        inputs |= {name: torch.cat([inputs[name], more], dim=1) for name, more in added.items()}
        self._images.shown = tuple(picture.digest for picture in request.pictures)
        logits = self.network(**inputs, logits_to_keep=len(reply), use_cache=False).logits[0, -len(reply) :]
        return torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="sum")


class _Images:
    """Stands in for a network's image encoder. That is frozen, so the same images always give the same features."""

    def __init__(self, encode: Callable[..., Any] | None, device: torch.device) -> None:
        self.encode, self._device = encode, device
        self.shown: tuple[str, ...] = ()
        self._kept: dict[tuple[str, ...], tuple[type, dict[str, Any]]] = {}
        self._bytes = 0

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        assert self.encode
        if self.shown in self._kept:
            kind, fields = self._kept[self.shown]
            return kind(**{name: _mapped(value, lambda x: x.to(self._device)) for name, value in fields.items()})
        output = self.encode(*arguments, **named)
        # Every epoch has another order, so dropping old ones to make room would gain nothing.
        if getattr(output, "pooler_output", None) is not None and self._bytes < IMAGE_BYTES:
            read = {name: value for name, value in output.items() if "hidden_state" not in name}
            self._kept[self.shown] = type(output), {name: _mapped(value, self._keep) for name, value in read.items()}
        return output

    def _keep(self, features: torch.Tensor) -> torch.Tensor:
        self._bytes += features.nbytes
        return features.cpu()


def _mapped(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_mapped(part, change) for part in value)
    return change(value) if isinstance(value, torch.Tensor) else value
