"""A server of the OpenAI chat protocol on loopback, whose every answer a test decides."""

import asyncio
import socket
from contextlib import contextmanager
from threading import Thread

from aiohttp import web


def completion(content, finish_reason="stop", logprobs=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason, "logprobs": logprobs}
    return web.json_response(
        {"model": "m-1", "choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    )


def refusal(status, message="no", code=None, headers=None):
    return web.json_response({"error": {"message": message, "code": code}}, status=status, headers=headers)


@contextmanager
def serving(handler, port=0, pages=None):
    """Yield the base URL. `handler` is an aiohttp handler for chat completions, and `pages` maps paths to JSON."""

    async def page(request):
        return web.json_response(pages[request.path])

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.get(path, page) for path in pages or {}])
    app.router.add_post("/v1/chat/completions", handler)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=0.01, access_log=None)
    listener = socket.create_server(("127.0.0.1", port), backlog=256)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
