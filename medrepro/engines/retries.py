"""Repeats an HTTP request that may succeed later, by the rules of OpenAI's own client."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 8.0  # seconds of back-off
_LONGEST_ASKED_WAIT = 120.0  # a server that asks for more is not tried again


async def with_retries(send: Callable[[], Awaitable[httpx2.Response]], retries: int) -> httpx2.Response:
    """Return the first response that is final. After `retries` more tries, return or raise what the last one gives."""
    for attempt in range(retries):
        wait = min(_FIRST_WAIT * 2**attempt, _LONGEST_WAIT) * random.uniform(0.75, 1)
        with suppress(httpx2.RequestError):
            response = await send()
            if not _is_transient(response) or (asked := _asked_wait(response.headers)) > _LONGEST_ASKED_WAIT:
                return response
            if asked > 0:
                wait = asked
        await asyncio.sleep(wait)
    return await send()


def _is_transient(response: httpx2.Response) -> bool:
    if response.is_error and (advice := response.headers.get("x-should-retry")) in ("true", "false"):
        return bool(advice == "true")
    return response.status_code in (408, 409, 429) or response.status_code >= 500


def _asked_wait(headers: httpx2.Headers) -> float:
    """Return the seconds that the server asks us to wait, as a number or as a date, or 0 if it does not say."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
