"""What a text model remembers of each row of a batch, and forward passes in which each row has its own length.

transformers' caches give all rows one length, so no row can join a running batch. Here each row has a slot, and an
attention function that is registered with transformers writes to the slots in place and reads from them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, DynamicCache
from transformers.integrations.sdpa_attention import sdpa_attention_forward

_ATTENTION = "medrepro_slots"
_ALIGNMENT = 16  # of a mask's width, which CUDA's kernel would otherwise pad in every layer
_GROWTH = 64  # tokens that are added to the slots' width when it runs out
# Not cuDNN, which makes a new plan for each shape of batch.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Snapshot:
    """A copy of a slot's keys and values from the token at `start` on, and of its recurrent states at their end."""

    start: int
    attention: list[torch.Tensor]
    recurrent: list[torch.Tensor]

    @property
    def nbytes(self) -> int:
        return sum(states.nbytes for states in [*self.attention, *self.recurrent])


class Slots:
    """`budget` is the number of bytes that they may take on each device. A device that it leaves out has no limit."""

    def __init__(self, network: Any, budget: Mapping[torch.device, int]) -> None:
        self._decoder, self._budget = network.get_decoder(), budget
        self._decoder.set_attn_implementation(_ATTENTION)
        kinds = getattr(self._decoder.config, "layer_types", None) or []
        self._linear_layers = [layer for layer, kind in enumerate(kinds) if kind == "linear_attention"]
        # transformers renamed the argument, and vLLM holds it at a version from before that.
        self._cache_argument = "cache" if "cache" in signature(self._decoder.forward).parameters else "past_key_values"
        self._attention: dict[int, torch.Tensor] = {}  # by layer: (slot, key or value, head, token, width)
        self._recurrent: dict[tuple[int, str], torch.Tensor] = {}  # by layer and kind: (slot, ...)
        self._rows, self._width = 1, _ALIGNMENT
        # A first pass shows the shape, type and device of each layer's states.
        zero = torch.zeros(1, 1, dtype=torch.long, device=network.device)
        self.run(self._decoder, [0], [0], input_ids=zero, position_ids=zero)
        self._token_bytes = _bytes_by_device(states[0, :, :, 0] for states in self._attention.values())
        self._row_bytes = _bytes_by_device(states[0] for states in self._recurrent.values())
        self.release()

    @property
    def is_recurrent(self) -> bool:
        """Say whether some layers sum up all that they have read, so that they cannot go back or skip padding."""
        return bool(self._linear_layers)

    def most_rows(self, tokens: int) -> float:
        """Return how many rows of this many tokens fit in the budget."""
        width = _aligned(tokens) + _GROWTH
        needs = {device: self._token_bytes[device] * width + self._row_bytes[device] for device in self._budget}
        return min((self._budget[device] // need for device, need in needs.items() if need), default=torch.inf)

    def reserve(self, rows: int, tokens: int) -> None:
        """Make room for this many rows of this many tokens. What lies beyond either may be dropped."""
        if rows <= self._rows and tokens <= self._width:
            return
        width = max(self._width, _aligned(tokens) + _GROWTH * (tokens > self._width))
        if max(rows, self._rows) <= self.most_rows(width - _GROWTH):
            self._resize(max(rows, self._rows), width)
        else:
            self._resize(rows, _aligned(tokens) + _GROWTH)

    def release(self) -> None:
        self._resize(0, 0)

    def _resize(self, rows: int, width: int) -> None:
        """Move one layer at a time, so that little memory is held twice."""
        self._rows, self._width = rows, width
        for layer, old in self._attention.items():
            kept = old[:rows, :, :, :width]
            self._attention[layer] = new = old.new_zeros(rows, *old.shape[1:3], width, old.shape[4])
            new[: len(kept), :, :, : kept.shape[3]] = kept
        for name, old in self._recurrent.items():
            self._recurrent[name] = new = old.new_zeros(rows, *old.shape[1:])
            new[: len(old)] = old[:rows]

    def clear(self, slot: int) -> None:
        """Ready a slot for a new row. Old keys and values may stay, since no token sees beyond its row's end."""
        for states in self._recurrent.values():
            states[slot] = 0

    def copy(self, source: int | list[int], targets: slice | list[int], tokens: int) -> None:
        """Copy the first tokens of one slot to a run of others, or those of several slots to one other each."""
        for states in self._attention.values():
            states[targets, :, :, :tokens] = states[source, :, :, :tokens]
        for states in self._recurrent.values():
            states[targets] = states[source]

    def save(self, slot: int, start: int, stop: int) -> Snapshot:
        attention = [states[slot, :, :, start:stop].clone() for states in self._attention.values()]
        return Snapshot(start, attention, [states[slot].clone() for states in self._recurrent.values()])

    def restore(self, slot: int, snapshot: Snapshot, stop: int) -> None:
        for states, saved in zip(self._attention.values(), snapshot.attention, strict=True):
            states[slot, :, :, snapshot.start : stop] = saved[:, :, : stop - snapshot.start]
        for states, saved in zip(self._recurrent.values(), snapshot.recurrent, strict=True):
            states[slot] = saved

    def run(
        self, module: Any, slots: Sequence[int], starts: Sequence[int], sight: torch.Tensor | None = None, **inputs: Any
    ) -> Any:
        """Run the network, or its text model, on tokens that follow the first `starts` of these slots.

        Rows may be padded on the right, unless the model is recurrent. `sight` is the last place that each token
        sees, if that is not its own.
        """
        length = inputs["position_ids"].shape[-1]
        forward = _Forward(self, slots, starts, length, sight)
        cache = DynamicCache(config=self._decoder.config) if self.is_recurrent else None
        for (layer, kind), states in self._recurrent.items():
            getattr(cache, f"update_{kind}_state")(states[forward.rows(states.device)], layer)
        with sdpa_kernel(_KERNELS):
            output = module(**inputs, **{self._cache_argument: cache}, use_cache=False, slots_forward=forward)
        for layer in self._linear_layers:
            assert cache is not None
            for kind in ("conv", "recurrent"):
                new = getattr(cache.layers[layer], f"{kind}_states")[0]
                self._recurrent.setdefault((layer, kind), new)[forward.rows(new.device)] = new
        return output

    def of_layer(self, layer: int, keys: torch.Tensor) -> torch.Tensor:
        if layer not in self._attention:
            self._attention[layer] = keys.new_zeros(self._rows, 2, keys.shape[1], self._width, keys.shape[3])
        return self._attention[layer]


class _Forward:
    """Where the tokens of one forward pass go, and what they see. Layers on one device share indices and masks."""

    def __init__(
        self, store: Slots, slots: Sequence[int], starts: Sequence[int], length: int, sight: torch.Tensor | None
    ) -> None:
        places = torch.tensor(starts)[:, None] + torch.arange(length)
        self._store, self._width = store, _aligned(max(starts) + length)
        self._is_causal = length > 1 and sight is None and not any(starts)
        in_order = list(slots) == list(range(slots[0], slots[0] + len(slots)))
        self._span = slice(slots[0], slots[-1] + 1) if in_order else None  # which reads the states with no copy
        self._table = torch.stack(
            [torch.tensor(slots)[:, None].expand_as(places), places, places if sight is None else sight]
        )
        self._tables: dict[torch.device, Sequence[torch.Tensor]] = {}
        self._masks: dict[tuple[torch.device, int | None], torch.Tensor] = {}

    def _indices(self, device: torch.device) -> Sequence[torch.Tensor]:
        """Return each token's slot, its place there, and the last place that it sees."""
        if device not in self._tables:
            self._tables[device] = self._table.to(device).unbind()
        return self._tables[device]

    def rows(self, device: torch.device) -> slice | torch.Tensor:
        return self._span or self._indices(device)[0][:, 0]

    def update(
        self, layer: int, keys: torch.Tensor, values: torch.Tensor, window: int | None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        """Store a layer's new keys and values. Return all that its tokens attend to, with the mask if it needs one."""
        states, (slots, places, _) = self._store.of_layer(layer, keys), self._indices(keys.device)
        states[slots, :, :, places] = torch.stack([keys.transpose(1, 2), values.transpose(1, 2)], dim=2)
        if self._is_causal and (window is None or keys.shape[2] <= window):
            return keys, values, None
        keys, values = states[self.rows(keys.device), :, :, : self._width].unbind(1)
        return keys, values, self._mask(keys, window)

    def _mask(self, keys: torch.Tensor, window: int | None) -> torch.Tensor:
        if (keys.device, window) not in self._masks:
            _, places, sight = (each[:, None, :, None] for each in self._indices(keys.device))
            columns = torch.arange(self._width, device=keys.device)
            hidden = columns > sight
            if window is not None:
                hidden |= columns <= places - window
            self._masks[keys.device, window] = keys.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
        return self._masks[keys.device, window]


def _attend(
    module: Any,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    attention_mask: None,
    *,
    slots_forward: _Forward,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> Any:
    keys, values, mask = slots_forward.update(module.layer_idx, keys, values, sliding_window)
    return sdpa_attention_forward(module, queries, keys, values, mask, scaling=scaling)


AttentionInterface.register(_ATTENTION, _attend)


def _aligned(tokens: int) -> int:
    return -(-tokens // _ALIGNMENT) * _ALIGNMENT


def _bytes_by_device(tensors: Iterable[torch.Tensor]) -> Counter[torch.device]:
    return sum((Counter({tensor.device: tensor.nbytes}) for tensor in tensors), Counter())
