"""`engine: openai` calls any server of the OpenAI chat protocol."""

import asyncio
import os
import random
import ssl
from collections import deque
from contextlib import suppress
from typing import Any

import httpx2

from medrepro.calls.types import Call, Engine, Failure, Reply, Results
from medrepro.engines.address import is_loopback
from medrepro.engines.entry import Model
from medrepro.engines.needs import unmet
from medrepro.engines.scrubbing import error_text, scrub_result
from medrepro.engines.served_errors import Meaning, asked_wait, error_in, meaning, refusal
from medrepro.engines.served_reply import OLLAMA_MARK, read_completion
from medrepro.engines.served_request import request_body, token_limit
from medrepro.engines.throttle import Throttle, now
from medrepro.errors import MedreproError

# In seconds.
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_THROTTLED_WAIT = 0.5, 8.0, 30.0
_PATIENCE_PER_RETRY = 120.0  # with a throttle; also the longest wait that a server may ask for after another error
_SHORTEST_DEADLINE, _PER_TOKEN, _QUICK = 240.0, 0.2, 10.0
_UNSTATED_LIMIT = 16_384  # tokens, for the deadline of a request that has no limit


class ServedEngine(Engine):
    def __init__(self, model: Model) -> None:
        self._model, self._context = model, model.context
        self._key = os.environ[model.api_key_env].strip() if model.api_key_env else ""
        # Certificates are slow to load, so the clients share them. For plain HTTP, a context that trusts none will do.
        plain = httpx2.URL(model.base_url or "").scheme == "http"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()

    def generate(self, queue: deque[Call]) -> Results:
        # A client per call in flight: one shared pool walks all its connections at every request.
        idle: list[httpx2.AsyncClient] = []
        flying: dict[asyncio.Task[Reply | Failure], httpx2.AsyncClient] = {}
        throttle = Throttle(self._model.name, self._model.concurrency)
        with asyncio.Runner() as runner:
            try:
                while queue or flying:
                    while queue and len(flying) < self._model.concurrency:
                        client = idle.pop() if idle else self._client()
                        flying[runner.get_loop().create_task(self._ask(client, queue.popleft(), throttle))] = client
                    done, _ = runner.run(asyncio.wait(flying, return_when=asyncio.FIRST_COMPLETED))
                    for task in sorted(done, key=lambda task: task.exception() is not None):  # replies before a stop
                        idle.append(flying.pop(task))
                        yield task.result()
            finally:
                runner.run(_close(list(flying), [*idle, *flying.values()]))

    def _client(self) -> httpx2.AsyncClient:
        # Some servers that check no key still want the header.
        headers = {"Authorization": f"Bearer {self._key or 'none'}", "Accept": "application/json"}
        return httpx2.AsyncClient(
            base_url=self._model.base_url or "",
            headers=headers | ({name: self._key} if (name := self._model.dialect.key_header) else {}),
            timeout=httpx2.Timeout(None, connect=3 * _QUICK),  # each try has a deadline of its own
            verify=self._tls,
            follow_redirects=False,  # rows go only to the address that was approved
            trust_env=not is_loopback(self._model.base_url or ""),  # a proxy is another machine
        )

    async def _ask(self, client: httpx2.AsyncClient, call: Call, throttle: Throttle) -> Reply | Failure:
        """Try a call until it has a result. A throttle costs time, and any other error that may pass costs a retry."""
        if failure := unmet(call, self._model):
            return failure
        body, retries = request_body(call, self._model), self._model.retries
        errors, throttled_since, answers_then = 0, None, 0
        while True:
            async with throttle.slot():
                response = await self._post(client, body)
                if isinstance(response, httpx2.Response) and response.is_success:
                    throttle.passed()
                    return await self._read(client, call, response)
                kind, cause, asked = self._error(response)
                if kind is Meaning.THROTTLE:
                    if throttled_since is None:
                        throttled_since, answers_then = now(), throttle.answers
                    wait = asked or _backoff(throttle.in_a_row + 1, _LONGEST_THROTTLED_WAIT)
                    if now() + wait - throttled_since <= retries * _PATIENCE_PER_RETRY:
                        throttle.pause(wait)
                        continue
            if kind is Meaning.THROTTLE and retries and throttle.answers == answers_then:
                raise self._stop(cause, "It throttles for longer than `retries` allows. Finished replies are stored.")
            if kind is Meaning.FINAL:
                raise self._stop(cause, "Check its id, base_url, key and quota.")
            if kind is not Meaning.TRANSIENT:
                return refusal(call.key, cause) if kind is Meaning.FILTERED else Failure(call.key, cause)
            if errors == retries or asked > _PATIENCE_PER_RETRY:
                break
            await asyncio.sleep(asked or _backoff(errors, _LONGEST_WAIT))
            errors += 1
        if not await _alive(client):  # or every other call would wait through its own retries
            raise self._stop(cause, "The server does not answer. Start it, and run again: finished replies are stored.")
        return Failure(call.key, cause)

    async def _post(self, client: httpx2.AsyncClient, body: dict[str, Any]) -> httpx2.Response | str:
        """Return the response, or say why there is none."""
        seconds = self._model.timeout or _SHORTEST_DEADLINE + _PER_TOKEN * (token_limit(body) or _UNSTATED_LIMIT)
        try:
            async with asyncio.timeout(seconds):
                return await client.post("/chat/completions", json=body)
        except TimeoutError:
            return f"Request timed out. No whole reply came in {seconds:g} s, which `timeout` sets."
        except httpx2.RequestError as error:
            return f"Connection error. {error!r}"

    def _error(self, response: httpx2.Response | str) -> tuple[Meaning, str, float]:
        """Return what an error means, its cause in words, and the seconds that the server asks us to wait."""
        if isinstance(response, str):
            return Meaning.TRANSIENT, error_text(response, self._key), 0
        status, text, headers = response.status_code, response.text, response.headers
        if response.has_redirect_location:
            cause = error_text(f"HTTP {status}: it redirects to {headers['location']}", self._key)
            raise self._stop(cause, "(not followed). If the rows may go there, change base_url.")
        cause = error_text(f"HTTP {status}: {error_in(text) or response.reason_phrase}", self._key)
        return meaning(status, text, self._model.dialect, headers), cause, max(0, asked_wait(headers, text))

    async def _read(self, client: httpx2.AsyncClient, call: Call, response: httpx2.Response) -> Reply | Failure:
        if self._context is None and (self._model.dialect.cuts_prompts or OLLAMA_MARK.encode() in response.content):
            self._context = await _ollama_context(client, self._model)
        return scrub_result(read_completion(call, response.content, self._model, self._context), self._key)

    def _stop(self, cause: str, advice: str) -> MedreproError:
        return MedreproError(f"models.{self._model.name} at {self._model.base_url}: {cause} {advice}")


def _backoff(tries: int, longest: float) -> float:
    return float(min(_FIRST_WAIT * 2 ** min(tries, 10), longest) * random.uniform(0.75, 1))


async def _get(client: httpx2.AsyncClient, url: str) -> httpx2.Response | None:
    with suppress(TimeoutError, httpx2.RequestError):
        async with asyncio.timeout(_QUICK):
            return await client.get(url)
    return None


async def _alive(client: httpx2.AsyncClient) -> bool:
    for wait in (0, _FIRST_WAIT):
        await asyncio.sleep(wait)
        if (response := await _get(client, "/models")) and response.status_code < 500:
            return True
    return False


async def _ollama_context(client: httpx2.AsyncClient, model: Model) -> int:
    """Ask Ollama how many tokens the loaded model reads. Return 0 if it does not say."""
    response = await _get(client, f"{(model.base_url or '').rstrip('/').removesuffix('/v1')}/api/ps")
    with suppress(ValueError, LookupError, TypeError):
        for loaded in response.json()["models"] if response else ():
            if loaded["name"] in (model.id, f"{model.id}:latest"):
                return int(loaded["context_length"])
    return 0


async def _close(tasks: list[asyncio.Task[Reply | Failure]], clients: list[httpx2.AsyncClient]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.gather(*(client.aclose() for client in clients), return_exceptions=True)
