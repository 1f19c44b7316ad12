"""A call as the body of a request in its server's dialect, and an account of the settings that the body holds."""

import base64
import io
import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from medrepro.calls.types import Call, Message, Picture, Request
from medrepro.engines.entry import ModelEntry

_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_STATED = ("temperature", "top_p", "seed")  # an account names these even if they are not sent
_JPEG_QUALITY, _SHRINK = 95, 0.8


def request_body(call: Call, model: ModelEntry) -> dict[str, Any]:
    messages = [{"role": message.role, "content": _content(message, model)} for message in call.request.messages]
    return {"model": model.id, "messages": messages} | settings_sent(call.request, model, call.seed)


def settings_sent(request: Request, model: ModelEntry, seed: int = 0) -> dict[str, Any]:
    """Return the fields of a request's body, but for the model and the messages."""
    dialect, decoding = model.dialect, request.decoding
    fields: dict[str, Any] = {
        "temperature": min(decoding.temperature, dialect.highest_temperature),
        "top_p": decoding.top_p,
        "max_tokens": decoding.max_tokens + model.room_for_thought,
        "seed": seed,
        "stop": list(decoding.stop) or None,
        "logprobs": request.logprobs or None,
        "response_format": request.schema and {"type": "json_schema", "json_schema": _named(request.schema)},
        **dialect.own_fields,
    }
    only = request.only_fields
    if dialect.continues_replies:
        fields |= {"continue_final_message": request.continues, "add_generation_prompt": not request.continues}
    if dialect.template_switches and (only or model.server):
        fields["chat_template_kwargs"] = {"enable_thinking": False}
    unsent = model.fields_not_sent
    fields = {name: value for name, value in fields.items() if name not in unsent and (not only or name in only)}
    if "max_tokens" in fields:
        fields[dialect.token_limit] = fields.pop("max_tokens")
    return {name: value for name, value in (fields | model.extra_body).items() if value is not None}


def token_limit(fields: Mapping[str, Any]) -> int | None:
    return next((fields[name] for name in _TOKEN_LIMITS if isinstance(fields.get(name), int)), None)


def decoding_sent(request: Request, model: ModelEntry) -> dict[str, Any]:
    """Return a request's decoding as its server gets it. A setting that is left to the server is None."""
    fields = settings_sent(request, model)
    sent = {name: fields.get(name) for name in ("temperature", "top_p")} | {"max_tokens": token_limit(fields)}
    return asdict(request.decoding) | sent


def account(request: Request, model: ModelEntry) -> str:
    """Say in one line which settings a request carries, and which it leaves to the server."""
    fields = settings_sent(request, model)
    shown = [
        name if name in ("seed", "response_format") else f"{name}={json.dumps(value, separators=(',', ':'))}"
        for name, value in sorted(fields.items())
    ]
    text = f"served with {' '.join(shown)}"
    if unsent := [name for name in _STATED if name not in fields]:
        text += f", without {' or '.join(unsent)}"
    if any(_data_url(picture, model.dialect.image_bytes, model.dialect.image_side)[1] for picture in request.pictures):
        text += ", with an image made to fit as a JPEG"
    return text


def _named(schema: str) -> dict[str, Any]:
    return {"name": "reply", "strict": True, "schema": json.loads(schema)}


def _content(message: Message, model: ModelEntry) -> str | list[dict[str, Any]]:
    if all(isinstance(part, str) for part in message.parts):
        return "".join(map(str, message.parts))
    limits = model.dialect.image_bytes, model.dialect.image_side
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": _data_url(part, *limits)[0]}}
        for part in message.parts
    ]


@lru_cache(32)
def _data_url(picture: Picture, most_bytes: int | None, longest_side: int | None) -> tuple[str, bool]:
    """Encode an image's file as it is, so that a server gets the same pixels as every other engine.

    One that is over the server's limits becomes a JPEG, which shrinks until it fits. The second value says so.
    """
    url = _encoded(picture.path.read_bytes(), "jpeg" if picture.path.suffix == ".jpg" else "png")
    if most_bytes is None:
        return url, False
    from PIL import Image

    with Image.open(picture.path) as image:
        scale = min(1, (longest_side or max(image.size)) / max(image.size))
        if len(url) <= most_bytes and scale == 1:
            return url, False
        while True:
            size, file = tuple(max(1, int(side * scale)) for side in image.size), io.BytesIO()
            image.resize((size[0], size[1]), Image.Resampling.LANCZOS).save(file, "JPEG", quality=_JPEG_QUALITY)
            if len(url := _encoded(file.getvalue(), "jpeg")) <= most_bytes:
                return url, True
            scale *= _SHRINK


def _encoded(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
