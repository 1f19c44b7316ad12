"""Reading chosen layers' hidden states as a model runs. `output_hidden_states` would keep all, at every token."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from medrepro.calls.types import Request
from medrepro.engines.entry import Model
from medrepro.errors import MedreproError

States = dict[int, torch.Tensor]
"""By layer, each batch row's state at the last token read."""


class Tap:
    def __init__(self, network: Any, model: Model) -> None:
        self._network, self._model = network, model

    @property
    def _depth(self) -> int:
        return int(self._network.config.get_text_config().num_hidden_layers)

    def layer(self, request: Request) -> int | None:
        layer = self._depth // 2 if request.hidden_layer == "middle" else request.hidden_layer
        if layer is not None and not 0 <= layer <= self._depth:
            raise MedreproError(
                f"models.{self._model.name}: {self._model.id} has {self._depth} layers, so it has no hidden layer "
                f"{layer}. Choose one from 0 (the embeddings) to {self._depth}."
            )
        return layer

    @contextmanager
    def reading(self, layers: Collection[int | None]) -> Iterator[States]:
        """Yield the states of these layers, which each forward pass overwrites."""
        states = States()

        def keep(layer: int, hidden: torch.Tensor) -> None:
            if hidden.ndim != 3:
                raise ValueError("this architecture has more than one hidden state for a token")
            states[layer] = hidden[:, -1].clone()

        def entering(_: Any, arguments: tuple[torch.Tensor, ...], named: dict[str, torch.Tensor]) -> None:
            keep(0, arguments[0] if arguments else named["hidden_states"])

        def leaving(layer: int, _: Any, __: Any, output: Any) -> None:
            keep(layer, output[0] if isinstance(output, tuple) else output)

        with ExitStack() as hooks:
            for layer in set(layers):
                if layer == 0:
                    hooks.enter_context(self._blocks()[0].register_forward_pre_hook(entering, with_kwargs=True))
                elif layer:
                    hooks.enter_context(self._blocks()[layer - 1].register_forward_hook(partial(leaving, layer)))
            yield states

    def _blocks(self) -> torch.nn.ModuleList:
        children = self._network.get_decoder().children()
        found = [child for child in children if isinstance(child, torch.nn.ModuleList) and len(child) == self._depth]
        if len(found) != 1:
            raise ValueError("the blocks of this architecture's text model cannot be told from its other parts")
        return found[0]
