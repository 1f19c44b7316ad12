"""`engine: openai`: any server of the OpenAI chat protocol. The official client does the retries and back-off."""

import asyncio
import os
import re
from collections import deque
from unittest.mock import patch

import httpx2
import openai
from pydantic import ValidationError

from medrepro.calls.types import Call, Engine, Failure, Reply, Results
from medrepro.engines.entry import Model
from medrepro.engines.needs import unmet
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
        self._tls = httpx2.create_ssl_context()  # slow to make, so the clients share it

    def generate(self, queue: deque[Call]) -> Results:
        # A client per call in flight: one shared pool walks all its connections at every request.
        idle: list[openai.AsyncOpenAI] = []
        flying: dict[asyncio.Task[Reply | Failure], openai.AsyncOpenAI] = {}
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

    def _client(self) -> openai.AsyncOpenAI:
        model = self._model
        # The client would send OPENAI_API_KEY, OPENAI_CUSTOM_HEADERS and the like to whatever server the entry names.
        with patch.dict(os.environ, {k: v for k, v in os.environ.items() if not k.startswith("OPENAI_")}, clear=True):
            return openai.AsyncOpenAI(
                base_url=model.base_url,
                api_key=self._key or "none",
                timeout=model.timeout,
                max_retries=model.retries,
                http_client=openai.DefaultAsyncHttpxClient(verify=self._tls),
            )

    async def _ask(self, client: openai.AsyncOpenAI, call: Call, turn: asyncio.Lock) -> Reply | Failure:
        if failure := unmet(call, self._model):
            return failure
        # Calls that start together come back together, and each then waits for the encoding of all the others.
        async with turn:
            await asyncio.sleep(_STAGGER_SECONDS)
        try:
            # `post` rather than `chat.completions.create`, whose walk over the typed messages costs more than the call.
            body = await client.post("/chat/completions", body=request_body(call, self._model), cast_to=bytes)
            return read_completion(call, body, self._model)
        except ValidationError:
            return Failure(call.key, "the server's answer is not a chat completion")
        except openai.APIStatusError as error:
            cause = self._safe(f"HTTP {error.status_code}: {error.body or error.response.reason_phrase}")
            if error.code == "content_filter":
                return Failure(call.key, cause, "content_filter")
            status = error.status_code
            if status in (401, 402, 403, 404) or (status in _HOPELESS and _HOPELESS[status].search(cause)):
                raise self._stop(cause, "Check its id, base_url, key and quota.") from None
            if status < 500:
                return Failure(call.key, cause)
        except openai.APIConnectionError as error:
            cause = self._safe(f"{error.message} {error.__cause__!r}")
        if not await _alive(client):  # or every other call would wait through its own retries
            raise self._stop(cause, "The server does not answer. Finished replies are stored.")
        return Failure(call.key, cause)

    def _safe(self, text: str) -> str:
        """A server's words may quote the key."""
        return " ".join((text.replace(self._key, "[key]") if self._key else text).split())[:400]

    def _stop(self, cause: str, advice: str) -> MedreproError:
        return MedreproError(f"models.{self._model.name} at {self._model.base_url}: {cause} {advice}")


async def _alive(client: openai.AsyncOpenAI) -> bool:
    try:
        await client.get("/models", cast_to=bytes, options={"max_retries": 1, "timeout": 10})
    except openai.APIStatusError as error:
        return error.status_code < 500
    except openai.APIConnectionError:
        return False
    return True


async def _close(tasks: list[asyncio.Task[Reply | Failure]], clients: list[openai.AsyncOpenAI]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.gather(*(client.close() for client in clients), return_exceptions=True)
