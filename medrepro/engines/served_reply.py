"""A server's chat completion as a reply, or as a failure if it is not the model's answer to the whole prompt."""

import re
from collections.abc import Callable
from math import inf
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from medrepro.calls.types import Call, Failure, Finish, Reply, Request
from medrepro.engines.entry import Model
from medrepro.engines.served_errors import is_filtered, refusal
from medrepro.engines.served_request import account

OLLAMA_MARK = "fp_ollama"  # its `system_fingerprint`, by which it is known even if the entry does not name it
CUT_PROMPT = "cut_prompt"  # the `finish_reason` of a call whose prompt the server did not read whole
_CONTEXT_STEP, _KEPT_TOKENS = 256, 4  # a context is a multiple of the first, and a cut prompt is that near to it
_MINUS_INFINITY = -9999.0  # as the protocol writes it
_MARK = re.compile(r"<\S+>|\[/?[A-Z_]+\]")  # the look of a special token
# What servers call the two endings of a reply that is the model's own.
_STOPPED = {"stop", "eos", "eos_token", "stop_sequence", "stop_token", "end_turn", "complete"}
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}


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
    total_tokens: int | None = None

    @property
    def reply_tokens(self) -> int | None:
        """Count the tokens written. Gemini has those of its thought in the total alone."""
        if None in (self.prompt_tokens, self.completion_tokens, self.total_tokens):
            return self.completion_tokens
        return max(self.completion_tokens or 0, (self.total_tokens or 0) - (self.prompt_tokens or 0))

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
    system_fingerprint: Any = None
    usage: _Usage | None = None


def read_completion(call: Call, body: bytes | str, model: Model, context: int | None = None) -> Reply | Failure:
    """Read the body of a successful response. `context` is how many tokens the server reads, if that is known."""
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError:
        return Failure(call.key, "the server's answer is not a chat completion")
    (choice,), usage = completion.choices, completion.usage or _Usage()
    message, ending = choice.message, choice.finish_reason
    if is_filtered(choice.ending):
        return refusal(call.key, f"the server ended the reply with finish_reason {ending}")
    if choice.ending not in _STOPPED | _CUT:  # broken off by the server, so not the model's answer
        return Failure(call.key, f"the server ended the reply with finish_reason {ending}", ending)
    if message is None or choice.error:
        return Failure(call.key, "the server sent an error, or no message, in place of a reply")
    known_to_cut = model.dialect.cuts_prompts or completion.system_fingerprint == OLLAMA_MARK
    if _was_cut(call.request, usage, context, known_to_cut=known_to_cut):
        cause = (
            f"the server cut the prompt to fit its context, and read {usage.prompt_tokens:,} tokens. Give it a longer "
            "context (for Ollama, with OLLAMA_CONTEXT_LENGTH)"
        )
        return Failure(call.key, cause, CUT_PROMPT)
    answer, declined, reasoning = message.texts()
    finish: Finish = "length" if choice.ending in _CUT else "stop"
    if finish == "length" and not (answer or declined or reasoning):
        cause = "the model spent its token limit on unseen thought. Raise `reasoning_tokens` in its entry"
        return Failure(call.key, cause, ending)
    if "stop" in model.fields_not_sent - model.extra_body.keys():
        for stop in filter(answer.__contains__, call.request.decoding.stop):
            answer, finish = answer.partition(stop)[0], "stop"
    text = answer or declined
    logprobs = None
    if call.request.logprobs:
        written = (reasoning or "") + text
        tokens = _valid_tokens(choice, written, _ends_with_a_token(call, choice, model))
        logprobs = [max(t.logprob, _MINUS_INFINITY) for t in tokens if t.logprob is not None and t.logprob < inf]
        if len(logprobs) < len(tokens) or (written and not tokens):
            return Failure(call.key, "the server gave no log-probabilities, or one that is not a number")
    if finish == "stop" and not answer:
        finish = "refusal" if declined else "empty"
    return Reply(
        key=call.key,
        text=text,
        finish_reason=finish,
        prompt_tokens=usage.prompt_tokens,
        reply_tokens=usage.reply_tokens,
        model_digest=completion.model or "unnamed",  # so that the store notices an alias that has moved on
        runtime=account(call.request, model),
        reasoning=reasoning,
        logprobs=logprobs,
    )


def _was_cut(request: Request, usage: _Usage, context: int | None, *, known_to_cut: bool) -> bool:
    """Say whether the server's count shows that it dropped some of the prompt, before or while it wrote.

    A word takes a token or more. Other servers count only what they had not cached, so of one that is not known to cut,
    a low count is evidence only at the size of a context.
    """
    if not (read := usage.prompt_tokens):
        return False
    halved = known_to_cut and context and read == context // 2 + 2  # as later versions of Ollama cut
    if context and (read >= context or read + (usage.completion_tokens or 0) > context or halved):
        return True
    words = sum(len(part.split()) for message in request.messages for part in message.parts if isinstance(part, str))
    at_a_context = read > _KEPT_TOKENS and (read + _KEPT_TOKENS) % _CONTEXT_STEP <= 2 * _KEPT_TOKENS
    return read < words and (known_to_cut or at_a_context)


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
