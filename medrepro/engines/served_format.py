"""Requests and replies in the OpenAI chat protocol."""

import base64
import json
import re
from collections.abc import Callable
from functools import lru_cache
from math import inf
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from medrepro.calls.types import Call, Failure, Finish, Message, Picture, Reply
from medrepro.engines.entry import Model

# What `vllm serve` would otherwise take from the checkpoint, or leave to its chat template.
_VLLM_FIELDS = {"top_k": -1, "min_p": 0, "repetition_penalty": 1, "chat_template_kwargs": {"enable_thinking": False}}
_MINUS_INFINITY = -9999.0  # as the protocol writes it
_MARK = re.compile(r"<\S+>|\[/?[A-Z_]+\]")  # the look of a special token
# What servers call the two endings of a reply that is the model's own.
_STOPPED = {"stop", "eos", "eos_token", "stop_sequence", "stop_token", "end_turn", "complete"}
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}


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
    """Encode the PNG that ingest wrote as it is, so that a server gets the same pixels as every other engine."""
    return f"data:image/png;base64,{base64.b64encode(picture.path.read_bytes()).decode()}"


class _Part(BaseModel):
    """Some servers give `content` as a list of these. A part of any other type fails the call."""

    type: Literal["text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning", "reasoning_text"]
    text: str | None = None
    thinking: "str | list[_Part] | None" = None
    reasoning: str | None = None
    refusal: str | None = None
    thought: bool | None = None

    @property
    def field(self) -> str:
        """Name the field of a message that this part's words belong in."""
        if self.type in ("text", "output_text") and not self.thought:
            return "content"
        return "refusal" if self.type == "refusal" else "reasoning"

    @property
    def words(self) -> str:
        words = self.text or self.thinking or self.reasoning or self.refusal or ""
        return words if isinstance(words, str) else "".join(part.words for part in words)


class _Message(BaseModel):
    content: str | list[str | _Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None  # its older name

    def texts(self) -> tuple[str, str, str | None]:
        """Return the answer, the refusal and the reasoning, whether they came as fields or as parts."""
        found = {"content": "", "refusal": self.refusal or "", "reasoning": ""}
        for part in self.content if isinstance(self.content, list) else [self.content or ""]:
            field, words = ("content", part) if isinstance(part, str) else (part.field, part.words)
            found[field] += words
        return found["content"], found["refusal"], self.reasoning or found["reasoning"] or self.reasoning_content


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

    @property
    def ending(self) -> str:
        return (self.finish_reason or "").lower()


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    @field_validator("*", mode="wrap")
    @classmethod
    def _possible(cls, count: object, validate: Callable[[object], int | None]) -> int | None:
        """Take an impossible count as unknown, since the reply is good without it."""
        try:
            number = validate(count)
        except ValidationError:
            return None
        return number if number is not None and 0 <= number < 2**31 else None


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
    if choice.ending not in _STOPPED | _CUT:  # withheld or broken off by the server, so not the model's answer
        return Failure(call.key, f"the server ended the reply with finish_reason {ending}", ending)
    if message is None or choice.error:
        return Failure(call.key, "the server sent an error, or no message, in place of a reply")
    answer, refusal, reasoning = message.texts()
    text = answer or refusal
    logprobs = None
    if call.request.logprobs:
        written = (reasoning or "") + text
        tokens = _valid_tokens(choice, written, _ends_with_a_token(call, choice, model))
        logprobs = [max(t.logprob, _MINUS_INFINITY) for t in tokens if t.logprob is not None and t.logprob < inf]
        if len(logprobs) < len(tokens) or (written and not tokens):
            return Failure(call.key, "the server gave no log-probabilities, or one that is not a number")
    finish: Finish = "length" if choice.ending in _CUT else "stop"
    if finish == "stop" and not answer:
        finish = "refusal" if refusal else "empty"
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
    """Say whether the last token listed is surely an end of turn. vLLM lists it, unless a stop string came first."""
    if model.server != "vllm" or choice.finish_reason != "stop":
        return False
    if "stop_reason" in choice.model_fields_set:
        return not isinstance(choice.stop_reason, str)
    return not call.request.decoding.stop


def _valid_tokens(choice: _Choice, written: str, ends_with_a_token: bool) -> list[_Token]:
    """A server does not say which tokens are special. It leaves them out of the text, and some list the end as ""."""
    listed = choice.logprobs or _Logprobs()
    tokens = listed.content or listed.refusal or []
    blank_end = tokens and choice.ending not in _CUT and tokens[-1].token == "" and not tokens[-1].bytes
    if ends_with_a_token or blank_end:
        tokens = tokens[:-1]
    return [t for t in tokens if not (t.token and _MARK.fullmatch(t.token) and t.token not in written)]
