"""What a server's error means for the call, and for the calls after it."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from medrepro.calls.types import Failure
from medrepro.engines.dialects import Dialect

FILTERED = "content_filter"  # the `finish_reason` of a call whose content the provider will not take
REFUSED = "the provider refuses it for good"  # the cause of such a call starts with this

_FILTERS = re.compile(r"(?i)content.?(filter|policy)|data.?inspection.?failed|invalid_prompt|PROHIBITED_CONTENT")
_FINAL = {  # some servers answer 400 or 429, not 401 or 404, to what no other call can get past
    400: re.compile(r"(?i)api.?key|model.{0,80}(not.found|not exist)|(invalid|unknown).model"),
    429: re.compile("insufficient_quota"),
}
_TOO_LARGE = "Request too large"  # for a whole minute's allowance, so waiting does not help
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([0-9.]+)s"')  # Gemini's, in the body


class Meaning(Enum):
    THROTTLE = auto()  # too many calls for now
    TRANSIENT = auto()  # this try failed
    FILTERED = auto()  # the provider will never take this call's content
    REJECTED = auto()  # this call is at fault
    FINAL = auto()  # every call would fail: the key, the model's name or the account


def meaning(status: int, body: str, dialect: Dialect, headers: Mapping[str, str] | None = None) -> Meaning:
    advice = (headers or {}).get("x-should-retry")
    if dialect.final and re.search(dialect.final, body):
        return Meaning.FINAL
    if dialect.throttles and re.search(dialect.throttles, body):
        return Meaning.THROTTLE
    if status in (400, 403, 422) and _FILTERS.search(body):
        return Meaning.FILTERED
    if status in (401, 402, 403, 404) or (status in _FINAL and _FINAL[status].search(body)):
        return Meaning.FINAL
    if advice == "false" or _TOO_LARGE in body:
        return Meaning.REJECTED
    if status in (429, 529) or (status == 503 and re.search("(?i)overloaded|high demand|loading model", body)):
        return Meaning.THROTTLE
    return Meaning.TRANSIENT if advice == "true" or status in (408, 409) or status >= 500 else Meaning.REJECTED


def refusal(key: str, said: str) -> Failure:
    return Failure(key, f"{REFUSED}: {said}", FILTERED)


def is_filtered(finish_reason: str) -> bool:
    return bool(_FILTERS.search(finish_reason)) or finish_reason.lower() in ("safety", "refusal")


def error_in(body: str) -> object:
    """Return the `error` in a response's JSON, or else its whole body. Gemini puts it in a list."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return body.strip()
    found = found[0] if isinstance(found, list) and len(found) == 1 else found
    return found.get("error", found) if isinstance(found, dict) else found


def asked_wait(headers: Mapping[str, str], body: str) -> float:
    """Return the seconds that the server asks us to wait, or 0 if it does not say."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    with suppress(IndexError, ValueError):
        return float(_RETRY_DELAY.findall(body)[0])
    return 0
