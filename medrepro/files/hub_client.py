"""The hub library's connection, made to give up early on a network that is not there.

Left alone, it lists a repository with no timeout, and tries a dead address six times. No setting changes either.
"""

from threading import Event
from typing import Any

import httpx2
from huggingface_hub import constants, get_session, set_client_factory
from huggingface_hub.errors import OfflineModeIsEnabled


def give_up_early() -> None:
    """Call it before each download."""
    answered = Event()  # the library makes a new client after a failed connection
    hooks = get_session().event_hooks  # its own, which keep HF_HUB_OFFLINE
    set_client_factory(lambda: _Client(hooks, answered))


class _Client(httpx2.Client):
    def __init__(self, hooks: dict[str, Any], answered: Event) -> None:
        super().__init__(event_hooks=hooks, follow_redirects=True, timeout=None)
        self._answered = answered

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        waits = request.extensions["timeout"]
        request.extensions["timeout"] = {phase: wait or constants.HF_HUB_ETAG_TIMEOUT for phase, wait in waits.items()}
        try:
            response = super().send(request, **options)
        except httpx2.TransportError as error:
            if self._answered.is_set():  # a download under way is worth its retries
                raise
            # At this, the library turns to its cache at once.
            raise OfflineModeIsEnabled(str(error) or type(error).__name__) from error
        self._answered.set()
        return response
