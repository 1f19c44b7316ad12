"""`engine: openai` calls any server of the OpenAI chat protocol."""

import asyncio
import os
import re
import ssl
from collections import deque
from functools import partial

import httpx2

from medrepro.calls.types import Call, Engine, Failure, Reply, Results
from medrepro.engines.address import is_loopback
from medrepro.engines.entry import Model
from medrepro.engines.needs import unmet
from medrepro.engines.retries import with_retries
from medrepro.engines.scrubbing import error_text, scrub_result
from medrepro.engines.served_format import read_completion, request_body
from medrepro.errors import MedreproError

_STAGGER_SECONDS = 0.002
# Some servers answer 400 or 429, not 401 or 404, to what no retry and no other call can get past.
_HOPELESS = {
    400: re.compile(r"(?i)api.?key|model.{0,80}(not.found|not exist)|(invalid|unknown).model"),
    429: re.compile("insufficient_quota"),
}


class ServedEngine(Engine):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._key = os.environ[model.api_key_env].strip() if model.api_key_env else ""
        # Certificates are slow to load, so the clients share them. For plain HTTP, a context that trusts none will do.
        plain = httpx2.URL(model.base_url or "").scheme == "http"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()

    def generate(self, queue: deque[Call]) -> Results:
        # A client per call in flight: one shared pool walks all its connections at every request.
        idle: list[httpx2.AsyncClient] = []
        flying: dict[asyncio.Task[Reply | Failure], httpx2.AsyncClient] = {}
        turn = asyncio.Lock()
        with asyncio.Runner() as runner:
            try:
                while queue or flying:
                    while queue and len(flying) < self._model.concurrency:
                        client = idle.pop() if idle else self._client()
                        flying[runner.get_loop().create_task(self._ask(client, queue.popleft(), turn))] = client
                    done, _ = runner.run(asyncio.wait(flying, return_when=asyncio.FIRST_COMPLETED))
                    for task in sorted(done, key=lambda task: task.exception() is not None):  # replies before a stop
                        idle.append(flying.pop(task))
                        yield task.result()
            finally:
                runner.run(_close(list(flying), [*idle, *flying.values()]))

    def _client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            base_url=self._model.base_url or "",
            # Some servers that check no key still want the header.
            headers={"Authorization": f"Bearer {self._key or 'none'}", "Accept": "application/json"},
            timeout=self._model.timeout,
            verify=self._tls,
            follow_redirects=False,  # rows go only to the address that was approved
            trust_env=not is_loopback(self._model.base_url or ""),  # a proxy is another machine
        )

    async def _ask(self, client: httpx2.AsyncClient, call: Call, turn: asyncio.Lock) -> Reply | Failure:
        if failure := unmet(call, self._model):
            return failure
        # Calls that start together come back together, and each then waits for the encoding of all the others.
        async with turn:
            await asyncio.sleep(_STAGGER_SECONDS)
        post = partial(client.post, "/chat/completions", json=request_body(call, self._model))
        try:
            response = await with_retries(post, self._model.retries)
        except httpx2.RequestError as error:
            what = "Request timed out." if isinstance(error, httpx2.TimeoutException) else "Connection error."
            cause = error_text(f"{what} {error!r}", self._key)
        else:
            if response.is_success:
                return scrub_result(read_completion(call, response.content, self._model), self._key)
            status, said = response.status_code, _error_of(response)
            if response.has_redirect_location:
                cause = error_text(f"HTTP {status}: it redirects to {response.headers['location']}", self._key)
                raise self._stop(cause, "(not followed). If the rows may go there, change base_url.")
            cause = error_text(f"HTTP {status}: {said or response.reason_phrase}", self._key)
            if isinstance(said, dict) and said.get("code") == "content_filter":
                return Failure(call.key, cause, "content_filter")
            if status in (401, 402, 403, 404) or (status in _HOPELESS and _HOPELESS[status].search(cause)):
                raise self._stop(cause, "Check its id, base_url, key and quota.")
            if status < 500:
                return Failure(call.key, cause)
        if not await _alive(client):  # or every other call would wait through its own retries
            raise self._stop(cause, "The server does not answer. Finished replies are stored.")
        return Failure(call.key, cause)

    def _stop(self, cause: str, advice: str) -> MedreproError:
        return MedreproError(f"models.{self._model.name} at {self._model.base_url}: {cause} {advice}")


def _error_of(response: httpx2.Response) -> object:
    """Return the `error` in a response's JSON, or else its whole body."""
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return response.text.strip()
    return body.get("error", body) if isinstance(body, dict) else body


async def _alive(client: httpx2.AsyncClient) -> bool:
    try:
        return (await with_retries(partial(client.get, "/models", timeout=10), retries=1)).status_code < 500
    except httpx2.RequestError:
        return False


async def _close(tasks: list[asyncio.Task[Reply | Failure]], clients: list[httpx2.AsyncClient]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.gather(*(client.aclose() for client in clients), return_exceptions=True)
