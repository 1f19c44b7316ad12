"""All that a study's own protocol, in `protocols/<name>.py`, is written with. docs/own-parts.md has an example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from medrepro.calls.types import Decoding, Message, Program, Request
from medrepro.pipeline.cases import Case

__all__ = ["Case", "Decoding", "ItemProtocol", "Message", "Request"]


@dataclass(frozen=True, kw_only=True)
class ItemProtocol:
    """A protocol that asks the tested model about each item, and gives the mean of each metric over the items.

    `ask(case, ...)` is a generator, in which `reply = yield request` makes a call. It returns each metric's value from
    0 to 1, with None for one that does not apply to the item. It returns None itself if the reply cannot be read, which
    counts as 0 in every metric. Its other parameters are the keys that its block in params.yaml may set.
    """

    ask: Callable[..., Program[Mapping[str, float | None] | None]]
    metrics: Sequence[str]
    select: Callable[[Case], bool] = lambda _: True  # the items of the split that it asks about
