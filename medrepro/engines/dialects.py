"""The table of servers' dialects: what each accepts, and what its errors mean. An entry names one under `server`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

_MB = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a server of the OpenAI chat protocol departs from it. The defaults are those of a server that is not named.

    The patterns for errors are sought in the body of a response with a status of 400 or more, before those of
    `served_errors`, which hold for every server.
    """

    token_limit: str = "max_tokens"  # the field that carries it
    not_taken: frozenset[str] = frozenset()  # our fields that it refuses or ignores, and so is not sent
    own_fields: Mapping[str, Any] = field(default_factory=dict)  # that switch off its own defaults
    highest_temperature: float = float("inf")
    image_bytes: int | None = None  # the most that one image may take, in base64
    image_side: int | None = None  # the longest that a side may be, in pixels
    key_header: str | None = None  # that carries the key, beside `Authorization`
    reasoning_models: str | None = None  # a pattern for the ids of models that think unseen, and take no sampling
    template_switches: bool = False  # it may be sent `chat_template_kwargs`
    continues_replies: bool = False
    follows_schemas: bool = False
    gives_logprobs: bool = False
    cuts_prompts: bool = False  # with status 200, if they do not fit its context
    throttles: str | None = None  # an error that passes, though it looks final
    final: str | None = None  # an error that no other call gets past, though it looks like a throttle or one call's


_OPENAI = Dialect(
    token_limit="max_completion_tokens",
    image_bytes=20 * _MB,
    reasoning_models=r"(?i)(o\d|gpt-[5-9])(?!.*chat)",
    follows_schemas=True,
)
UNNAMED = Dialect(template_switches=True)
DIALECTS = {
    "vllm": Dialect(
        # It would take these from the checkpoint, or leave them to its chat template.
        own_fields={"top_k": -1, "min_p": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0},
        template_switches=True,
        continues_replies=True,
        follows_schemas=True,
        gives_logprobs=True,
    ),
    "openai": _OPENAI,
    "azure": replace(_OPENAI, key_header="api-key"),
    "gemini": Dialect(not_taken=frozenset({"seed"}), image_bytes=15 * _MB, final="PerDay|FAILED_PRECONDITION"),
    "anthropic": Dialect(
        # It refuses top_p beside a temperature. Our only stop string is a line break, which it does not take.
        not_taken=frozenset({"seed", "top_p", "stop"}),
        highest_temperature=1,
        image_bytes=5 * _MB,
        image_side=8000,
        final="credit balance|usage limits",
    ),
    "dashscope": Dialect(
        image_bytes=10 * _MB,
        throttles="insufficient_quota|Throttling",  # the first is its word for too many tokens in a minute
        final="Arrearage|Free allocated quota|FreeTierOnly",
    ),
    "ollama": Dialect(cuts_prompts=True),
}
