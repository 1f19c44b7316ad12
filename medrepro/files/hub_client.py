"""The hub library's connection, made to give up early on a network that is not there.

Left alone, it lists a repository with no timeout, and tries a dead address six times. No setting changes either.
"""

from threading import Event
from typing import Any

import httpx2
from huggingface_hub import constants, set_client_factory
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils._http import hf_request_event_hook


def give_up_early() -> None:
    """Call it before each download."""
    answered = Event()  # the library makes a new client after a failed connection
    set_client_factory(lambda: _Client(answered))


class _Client(httpx2.Client):
    def __init__(self, answered: Event) -> None:
        super().__init__(event_hooks={"request": [hf_request_event_hook]}, follow_redirects=True, timeout=None)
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
