"""Reading prompts into slots. A start that prompts share, or that a recent prompt had, is read once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from medrepro.engines.prompt import Prompt
from medrepro.engines.recent import Recent
from medrepro.engines.slots import Slots, Snapshot

Names = tuple[int, ...]

_TOKENS_READ = 2048  # of text in one forward pass, which bounds its activations
_TOKENS_SEEN = 32768  # by all its rows together, which bounds the keys and values that it gathers
_WORTH_SHARING = 32  # tokens, since a shared start takes a pass of its own


@dataclass
class _Reading:
    slot: int
    prompt: Prompt
    start: int = 0  # the slot holds the tokens before it
    stop: int = 0  # the next pass reads up to it

    @property
    def end(self) -> int:
        return len(self.prompt.tokens) - 1

    @property
    def length(self) -> int:
        return self.stop - self.start


class PromptReader:
    def __init__(self, network: Any, slots: Slots, most_bytes: int) -> None:
        self._decoder, self._device, self._slots = network.get_decoder(), network.device, slots
        # Under the place at which the snapshot starts, and all names up to its end. Tails do not repeat their head.
        self._known = Recent[tuple[int, Names], Snapshot](most_bytes)

    def forget(self) -> None:
        self._known.clear()

    def read(self, prompts: Mapping[int, Prompt], rows: int, tokens: int) -> None:
        """Read each prompt but its last token into its slot, in a batch of this many rows of this many tokens."""
        readings = [_Reading(slot, prompt) for slot, prompt in prompts.items()]
        self._slots.reserve(rows, tokens)
        for reading in readings:
            self._slots.clear(reading.slot)
            self._read_head(reading)
        readings.sort(key=lambda reading: reading.prompt.names)
        while True:
            for reading in readings:
                self._recall(reading, reading.prompt.head, reading.end)
            if not (readings := [reading for reading in readings if reading.start < reading.end]):
                return
            for group in self._groups(_next_pieces(readings)):
                self._slots.reserve(rows, max(tokens, max(each.start for each in group) + group[0].length))
                self._read_text(group)

    def _read_head(self, reading: _Reading) -> None:
        prompt = reading.prompt
        self._recall(reading, 0, prompt.head)
        if (start := reading.start) < prompt.head:
            self._slots.run(
                self._decoder, [reading.slot], [start], prompt.head_sight(start), **prompt.head_inputs(start)
            )
            self._remember(reading, 0, prompt.head)

    def _read_text(self, group: Sequence[_Reading]) -> None:
        longest = group[0].length
        tokens = [each.prompt.tokens[each.start : each.stop] + [0] * (longest - each.length) for each in group]
        positions = torch.tensor([[each.start + each.prompt.shift] for each in group]) + torch.arange(longest)
        self._slots.run(
            self._decoder,
            [each.slot for each in group],
            [each.start for each in group],
            input_ids=torch.tensor(tokens, device=self._device),
            position_ids=positions.to(self._device),
        )
        for each in group:
            self._remember(each, each.prompt.head, each.stop)

    def _groups(self, readings: list[_Reading]) -> Iterator[list[_Reading]]:
        """Group pieces of like length for one pass each, the longest first."""
        group: list[_Reading] = []
        for reading in sorted(readings, key=lambda each: -each.length):
            longer = [*group, reading]
            padded = len(longer) * longer[0].length
            padding = padded - sum(each.length for each in longer)
            seen = len(longer) * max(each.stop for each in longer)
            allowed = 0 if self._slots.is_recurrent else padded // 6
            if group and (padding > allowed or padded > _TOKENS_READ or seen > _TOKENS_SEEN):
                yield group
                longer = [reading]
            group = longer
        yield group

    def _remember(self, reading: _Reading, start: int, stop: int) -> None:
        reading.start = stop
        if (key := (start, reading.prompt.names[:stop])) not in self._known:
            snapshot = self._slots.save(reading.slot, start, stop)
            self._known.add(key, snapshot, snapshot.nbytes)

    def _recall(self, reading: _Reading, start: int, stop: int) -> None:
        """Fill the slot as far towards `stop` as a snapshot from `start` allows."""
        if reading.start >= stop:
            return
        names = reading.prompt.names[:stop]
        known = [other for place, other in self._known if place == start]
        if self._slots.is_recurrent:
            nearest = [other for other in known if other == names[: len(other)]]
        else:  # the longest common start is with a neighbour in sorted order
            before, after = [other for other in known if other <= names], [other for other in known if other > names]
            nearest = [max(before, default=()), min(after, default=())]
        length, best = max(((_shared(names, other), other) for other in nearest), default=(0, ()))
        if length > reading.start:
            self._slots.restore(reading.slot, self._known[start, best], length)
            reading.start = length


def _next_pieces(readings: Sequence[_Reading]) -> list[_Reading]:
    """Choose what to read next of these sorted prompts. Of those that go on alike, one reads and the others wait."""
    chosen: list[_Reading] = []
    for reading in readings:
        if chosen and chosen[-1].prompt.head == reading.prompt.head:
            last = chosen[-1]
            common = min(_shared(last.prompt.names, reading.prompt.names), last.stop, reading.end)
            if common >= max(last.start, reading.start) + _WORTH_SHARING:
                last.stop = common
                continue
        reading.stop = min(reading.end, reading.start + _TOKENS_READ)
        chosen.append(reading)
    return chosen


def _shared(one: Names, other: Names) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))
