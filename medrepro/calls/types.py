"""What passes between protocols and engines."""

from collections import deque
from collections.abc import Generator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")

Finish = Literal["stop", "length", "empty", "refusal"]

MAKER_MARK = "; medrepro "  # in a reply's `runtime`, before the version that made it


@dataclass(frozen=True)
class Picture:
    """An image on disk. Its pixels' hash, never its path, identifies it."""

    digest: str
    path: Path


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Picture, ...]


@dataclass(frozen=True)
class Decoding:
    """Every setting that shapes a reply. Engines add none of their own; temperature 0 is greedy."""

    temperature: float
    top_p: float
    max_tokens: int
    stop: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """A conversation to answer. A final assistant message is the start of the reply, to be continued.

    `role` says why it is asked (reference, baseline, judge...). It enters the seed, so that a model that is its
    own reference is not handed its filtered replies back as its baseline.

    `hidden_layer` k is the output of the text model's block k, before any final norm. 0 is the embeddings, and
    "middle" is half the number of blocks, rounded down.

    `schema` is a JSON schema, as text, since the order of its properties is the order in which they are written. The
    engine lets the model write nothing else, though `max_tokens` can still cut it short.
    """

    messages: tuple[Message, ...]
    decoding: Decoding
    role: str
    attempt: int = 0
    sample: int = 0
    logprobs: bool = False
    entropies: bool = False
    hidden_layer: int | Literal["middle"] | None = None
    schema: str | None = None
    repeat: int | None = None  # from the second repeat of a study on, it makes a sampled reply a new draw
    only_fields: tuple[str, ...] | None = None  # a paper's code sends just these settings, and leaves the rest unset

    @property
    def wants(self) -> frozenset[str]:
        """Name the fields of a reply that the request asks for beyond the text."""
        asked = {"logprobs": self.logprobs, "entropies": self.entropies, "hidden": self.hidden_layer is not None}
        return frozenset(name for name, on in asked.items() if on)

    @property
    def pictures(self) -> list[Picture]:
        return [part for message in self.messages for part in message.parts if isinstance(part, Picture)]

    @property
    def continues(self) -> bool:
        return self.messages[-1].role == "assistant"

    def content(self) -> dict[str, Any]:
        """Return every field as JSON, so that a new one enters the key. A switch that is off is left out of it."""
        messages = [
            {"role": m.role, "parts": [{"text": p} if isinstance(p, str) else {"image": p.digest} for p in m.parts]}
            for m in self.messages
        ]
        fields = {name: value for name, value in vars(self).items() if value is not False and value is not None}
        return fields | {"messages": messages, "decoding": asdict(self.decoding)}


@dataclass(frozen=True)
class Call:
    """A request bound to one model and seed."""

    key: str
    seed: int
    request: Request


@dataclass(frozen=True)
class Reply:
    """The last three fields are None unless asked for. They cover the valid tokens: those written that are not
    special, as an end of turn or padding is.
    """

    key: str
    text: str
    finish_reason: Finish
    prompt_tokens: int | None  # None if a server does not say
    reply_tokens: int | None
    model_digest: str  # of the config, tokenizer and chat template
    runtime: str  # device, precision and library versions, then the version of medrepro (see `made_by`)
    reasoning: str | None = None  # where a server keeps it apart from the answer
    logprobs: list[float] | None = None  # of each valid token, before temperature and top-p
    entropies: list[float] | None = None  # in nats, over the whole vocabulary, of the same distributions
    hidden: bytes | None = None  # for `unpack_states`: the state at the last prompt token, then at each valid token


def made_by(runtime: str) -> str:
    """Return the version of medrepro that made a reply with this `runtime`. Version 0.1.0 did not record itself."""
    return runtime.partition(MAKER_MARK)[2] or "0.1.0"


@dataclass(frozen=True)
class Failure:
    """A call that gave no reply. It is never stored, and never scored as an answer."""

    key: str
    cause: str
    finish_reason: str | None = None  # a server's own, such as content_filter


class Unusable(Exception):
    """Raised by a program none of whose replies could be used: it has failed, and they are forgotten."""


Program = Generator[Request, Reply, T]
"""One item's calls as plain code: `reply = yield request`."""


Results = Generator[Reply | Failure, None, None]


class Engine(Protocol):
    """One that has an attribute `calls_at_once` is kept supplied with twice as many calls."""

    def generate(self, queue: deque[Call]) -> Results:
        """Take calls as there is room, and yield one result for each as it finishes, until none is left.

        The queue may grow at each yield, so no call waits for the slowest of a round.
        """

    def close(self) -> None:
        """Give back what outlives `generate`, such as child processes. Most engines hold nothing."""
        return
