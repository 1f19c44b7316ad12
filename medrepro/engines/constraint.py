"""Holding a reply to a JSON schema, token by token, with llguidance."""

import json
from collections.abc import Collection
from typing import Any

import torch

# One line, spaced as people write JSON. Given free white space, a small model may write nothing else.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def with_layout(schema: str) -> str:
    return json.dumps(json.loads(schema) | {"x-guidance": _LAYOUT})


class Constraint:
    """What one reply may still become. The library notes its errors in place of raising them."""

    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher
        self._check()

    def allowed(self, logits: torch.Tensor) -> torch.Tensor:
        marks = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        self._check()
        allowed = torch.zeros(len(logits), dtype=torch.bool)  # an output layer may be padded beyond the vocabulary
        allowed[: len(marks)] = marks[: len(logits)] > 0
        return logits.masked_fill(~allowed.to(logits.device), -torch.inf)

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            raise ValueError(f"the JSON schema cannot be followed: {self._matcher.get_error().splitlines()[0]}")


class Constraints:
    """Holds the index of one tokenizer, which takes a second to build."""

    def __init__(self, tokenizer: Any, ends: Collection[int]) -> None:
        from llguidance import hf

        self._index = hf.from_tokenizer(tokenizer, eos_token=list(ends))

    def start(self, schema: str) -> Constraint:
        from llguidance import LLMatcher

        return Constraint(LLMatcher(self._index, LLMatcher.grammar_from_json_schema(with_layout(schema)), log_level=0))
