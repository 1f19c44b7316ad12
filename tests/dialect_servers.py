"""Mocks that refuse what each maker's server refuses, in the form of its documented errors."""

import base64
import io

from aiohttp import web
from PIL import Image

from tests.chat_server import completion

_PROTOCOL = {"model", "messages", "temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed"}
_PROTOCOL |= {"logprobs", "response_format", "reasoning_effort"}


def error(status, message, code=None, headers=None, **more):
    return web.json_response({"error": {"message": message, "code": code, **more}}, status=status, headers=headers)


def google_error(status, name, message, *details):
    body = {"code": status, "message": message, "status": name, "details": list(details)}
    return web.json_response([{"error": body}], status=status)


def images_in(body):
    parts = (part for m in body["messages"] if isinstance(m["content"], list) for part in m["content"])
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def decoded(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def text_in(body):
    contents = [m["content"] for m in body["messages"]]
    return "\n".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)


def _gemini(body):
    for name in sorted(body.keys() - (_PROTOCOL - {"seed"})):
        return google_error(400, "INVALID_ARGUMENT", f'Invalid JSON payload received. Unknown name "{name}".')
    return None


def _anthropic(body):
    if {"temperature", "top_p"} <= body.keys():
        return error(400, "`temperature` and `top_p` cannot both be specified for this model.", "invalid_request_error")
    if any(not stop.strip() for stop in body.get("stop", [])):
        return error(400, "stop_sequences: each stop sequence must contain non-whitespace", "invalid_request_error")
    if any(len(url) > 5 * 2**20 or max(decoded(url).size) > 8000 for url in images_in(body)):
        return error(400, "image exceeds 5 MB maximum", "invalid_request_error")
    return None


def _openai(body):
    for name in sorted(body.keys() - _PROTOCOL):
        return error(400, f"Unrecognized request argument supplied: {name}")
    if body["model"].startswith(("gpt-5", "o3", "thinker")) and body.get("reasoning_effort") != "none":
        for name in sorted(body.keys() & {"max_tokens", "temperature", "top_p", "stop"}):
            return error(400, f"Unsupported parameter: '{name}'.", "unsupported_parameter", param=name)
        if body["max_completion_tokens"] < 200:  # it thinks for that long
            return completion("", "length")
    return None


def _dashscope(body):
    if any(len(url) > 10 * 2**20 for url in images_in(body)):
        return error(400, "Exceeded limit on max bytes per data-uri item", "invalid_request_error")
    return None


_CHECKS = {"gemini": _gemini, "anthropic": _anthropic, "openai": _openai, "azure": _openai, "dashscope": _dashscope}


def speaking(dialect, answer, seen=None):
    """Make a handler that refuses what this server would. `answer` gives any other body's text or response."""

    async def handler(request):
        body = await request.json()
        if seen is not None:
            seen.append(body)
        if dialect == "azure" and "api-key" not in request.headers:
            return error(401, "Access denied due to missing subscription key.", "401")
        if (refused := _CHECKS.get(dialect, lambda _: None)(body)) is not None:
            return refused
        return completion(text) if isinstance(text := answer(body), str) else text

    return handler
