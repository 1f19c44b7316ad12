"""Requests and replies in the OpenAI chat protocol."""

import base64
import json
import re
from functools import lru_cache
from math import inf
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from medrepro.calls.types import Call, Failure, Finish, Message, Picture, Reply
from medrepro.engines.entry import Model

# What `vllm serve` would otherwise take from the checkpoint, or leave to its chat template.
_VLLM_FIELDS = {"top_k": -1, "min_p": 0, "repetition_penalty": 1, "chat_template_kwargs": {"enable_thinking": False}}
_MINUS_INFINITY = -9999.0  # as the protocol writes it
_MARK = re.compile(r"<\S+>|\[/?[A-Z_]+\]")  # the look of a special token


def request_body(call: Call, model: Model) -> dict[str, Any]:
    request, decoding = call.request, call.request.decoding
    body: dict[str, Any] = {
        "model": model.id,
        "messages": [{"role": message.role, "content": _content(message)} for message in request.messages],
        "temperature": decoding.temperature,
        "top_p": decoding.top_p,
        "max_tokens": decoding.max_tokens,
        "seed": call.seed,
        "stop": list(decoding.stop) or None,
        "logprobs": request.logprobs or None,
        "response_format": request.schema and {"type": "json_schema", "json_schema": _named(request.schema)},
    }
    if model.server == "vllm":
        body |= _VLLM_FIELDS
        body |= {"continue_final_message": request.continues, "add_generation_prompt": not request.continues}
    return {name: value for name, value in (body | model.extra_body).items() if value is not None}


def _named(schema: str) -> dict[str, Any]:
    return {"name": "reply", "strict": True, "schema": json.loads(schema)}


def _content(message: Message) -> str | list[dict[str, Any]]:
    if all(isinstance(part, str) for part in message.parts):
        return "".join(map(str, message.parts))
    return [
        {"type": "text", "text": p} if isinstance(p, str) else {"type": "image_url", "image_url": {"url": _data_url(p)}}
        for p in message.parts
    ]


@lru_cache(32)
def _data_url(picture: Picture) -> str:
    """The PNG that ingest wrote, as it is: a server gets the same pixels as every other engine."""
    return f"data:image/png;base64,{base64.b64encode(picture.path.read_bytes()).decode()}"


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None  # its older name


class _Token(BaseModel):
    token: str | None = None
    bytes: list[int] | None = None
    logprob: float | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None
    refusal: list[_Token] | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    error: Any = None
    finish_reason: str | None = None
    stop_reason: Any = None  # vLLM's: the stop string, if one ended the reply
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1, max_length=1)
    model: str | None = None
    usage: _Usage | None = None


def read_completion(call: Call, body: bytes, model: Model) -> Reply | Failure:
    """Turn the body of a successful response into a reply, or into a failure if it holds no answer of the model's."""
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError:
        return Failure(call.key, "the server's answer is not a chat completion")
    (choice,), usage = completion.choices, completion.usage or _Usage()
    message, ending = choice.message, choice.finish_reason
    if ending not in ("stop", "length", "eos"):  # withheld or broken off by the server, so not the model's answer
        return Failure(call.key, f"the server ended the reply with finish_reason {ending}", ending)
    if message is None or choice.error:
        return Failure(call.key, "the server sent an error, or no message, in place of a reply")
    text, reasoning = message.content or message.refusal or "", message.reasoning or message.reasoning_content
    logprobs = None
    if call.request.logprobs:
        written = (reasoning or "") + text
        tokens = _valid_tokens(choice, written, _ends_with_a_token(call, choice, model))
        logprobs = [max(t.logprob, _MINUS_INFINITY) for t in tokens if t.logprob is not None and t.logprob < inf]
        if len(logprobs) < len(tokens) or (written and not tokens):
            return Failure(call.key, "the server gave no log-probabilities, or one that is not a number")
    finish: Finish = "length" if ending == "length" else "stop"
    if finish == "stop" and not message.content:
        finish = "refusal" if message.refusal else "empty"
    return Reply(
        key=call.key,
        text=text,
        finish_reason=finish,
        prompt_tokens=usage.prompt_tokens,
        reply_tokens=usage.completion_tokens,
        model_digest=completion.model or "unnamed",  # so that the store notices an alias that has moved on
        runtime="served",
        reasoning=reasoning,
        logprobs=logprobs,
    )


def _ends_with_a_token(call: Call, choice: _Choice, model: Model) -> bool:
    """Whether the last token listed is surely an end of turn. vLLM lists it, unless a stop string came first."""
    if model.server != "vllm" or choice.finish_reason != "stop":
        return False
    if "stop_reason" in choice.model_fields_set:
        return not isinstance(choice.stop_reason, str)
    return not call.request.decoding.stop


def _valid_tokens(choice: _Choice, written: str, ends_with_a_token: bool) -> list[_Token]:
    """A server does not say which tokens are special. It leaves them out of the text, and some list the end as ""."""
    listed = choice.logprobs or _Logprobs()
    tokens = listed.content or listed.refusal or []
    blank_end = tokens and choice.finish_reason != "length" and tokens[-1].token == "" and not tokens[-1].bytes
    if ends_with_a_token or blank_end:
        tokens = tokens[:-1]
    return [t for t in tokens if not (t.token and _MARK.fullmatch(t.token) and t.token not in written)]
