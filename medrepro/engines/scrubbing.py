"""Removes from a server's words the key that it may quote, and the codes that a terminal would obey."""

import re
from dataclasses import replace

from medrepro.calls.types import Failure, Reply

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def scrub(text: str, key: str) -> str:
    """Return the text with `[key]` for the key, and a space for each control character."""
    if key:
        text = text.replace(key, "[key]").replace(repr(key)[1:-1], "[key]")
    return _CONTROL.sub(" ", text)


def error_text(text: str, key: str) -> str:
    """Return the text scrubbed, on one line, and short enough to quote."""
    return " ".join(scrub(text, key).split())[:400]


def scrub_result(result: Reply | Failure, key: str) -> Reply | Failure:
    """Make the result of a successful response safe to store. A reply's text is never altered."""
    secret = "" if _is_placeholder(key) else key
    if isinstance(result, Failure):
        ending = result.finish_reason and error_text(result.finish_reason, secret)
        return Failure(result.key, error_text(result.cause, secret), ending)
    if secret and (secret in result.text or secret in (result.reasoning or "")):  # the model was never shown it
        return Failure(result.key, "the server's reply quotes the API key, so it is not the model's answer")
    return replace(result, model_digest=scrub(result.model_digest, secret))


def _is_placeholder(key: str) -> bool:
    """Say whether the key is a word such as EMPTY, which local servers take, and which a model may write by itself."""
    return len(key) < 6 or (key.isalpha() and len(key) < 16)
