"""One model's calls about one text. Every prompt opens with the same words and the text, so engines read them once."""

from dataclasses import dataclass, field, replace

from medrepro.calls import shapes
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Program, Reply, Request, Unusable
from schemas.factcheck import Steps
from stages.factcheck.texts import Text, Verdict, read_verdict

prompt = Prompts("stages/factcheck/prompts")
# These estimates are on the low side, even for a small vocabulary.
_CHARACTERS_PER_TOKEN = {"en": 3.0, "zh": 0.5}
# Under a schema, the texts' lengths set the limit. Digits take a token each, and must not cut a verdict short.
_ROOM_UNDER_A_SCHEMA = 3
_JSON_TOKENS = 40  # the keys and punctuation of a verdict


@dataclass
class Checker:
    """Builds one model's requests about one text, and keeps the replies so that their cost can be counted."""

    text: Text
    steps: Steps
    structured: bool
    replies: list[Reply] = field(default_factory=list)

    def render(self, name: str, /, **values: object) -> str:
        return prompt(f"{self.text.language}/{name}", text=self.text, **values)

    def request(self, task: str, tokens: int, shape: shapes.Shape | None = None, before: str = "") -> Request:
        user = "\n\n".join(filter(None, [before, prompt("text", text=self.text), task]))
        messages = (Message("system", (self.render("system"),)), Message("user", (user,)))
        schema = shapes.schema(shape) if shape and self.structured else None
        room = tokens * _ROOM_UNDER_A_SCHEMA if schema else tokens
        return Request(messages, Decoding(0.0, 1.0, room), "factcheck", schema=schema)

    def form(self, *, reasons: bool, error_first: bool = True, may_wait: bool = False) -> str:
        """Describe the reply's form. Under a schema only the keys are named, as a small model copies a pattern."""
        name = "keys" if self.structured else "form"
        return self.render(name, reasons=reasons, error_first=error_first, may_wait=may_wait)

    def for_verdict(
        self, task: str, *, reasons: bool = True, before: str = "", error_first: bool = True, may_wait: bool = False
    ) -> Request:
        """Build a request for a verdict. With `may_wait`, the model may answer "continue" instead."""
        quote = self.bounded((self.steps.answer_tokens - _JSON_TOKENS) // 2)
        fields = {"reasoning": self.bounded(self.steps.reasoning_tokens)} if reasons else {}
        fields["has_error"] = shapes.either(shapes.BOOLEAN, shapes.one_of(["continue"])) if may_wait else shapes.BOOLEAN
        if self.text.sentences:
            fields["sentence_id"] = shapes.one_of(self.text.sentences)
        form = self.form(reasons=reasons, error_first=error_first, may_wait=may_wait)
        tokens = self.steps.answer_tokens + (self.steps.reasoning_tokens if reasons else 0)
        return self.request(f"{task}\n{form}", tokens, shapes.record(**fields, span=quote, correction=quote), before)

    def bounded(self, tokens: int) -> shapes.Shape:
        return shapes.text(int(tokens * _CHARACTERS_PER_TOKEN[self.text.language]))

    def tokens_in(self, reply: Reply) -> int:
        """Return a reply's token count, or estimate it from its length if the server gave none."""
        guess = len(reply.text + (reply.reasoning or "")) / _CHARACTERS_PER_TOKEN[self.text.language]
        return round(guess) if reply.reply_tokens is None else reply.reply_tokens

    def send(self, request: Request) -> Program[Reply]:
        reply = yield request
        allowed, written = request.decoding.max_tokens, reply.reply_tokens
        if reply.finish_reason == "length" and written is not None and written < 0.9 * allowed:
            raise Unusable(f"the prompt is too long: it left room for {written} of the reply's {allowed} tokens")
        self.replies.append(reply)
        return reply

    def verdict(self, request: Request) -> Program[Verdict]:
        reply = yield from self.send(request)
        return read_verdict(reply.text, self.text, truncated=reply.finish_reason == "length")


def followed_by(request: Request, said: str, asked: str | None = None) -> Request:
    """Add what the model `said` to a request. Unless more is `asked`, the model continues that text."""
    turns = [Message("assistant", (said or "...",)), *([Message("user", (asked,))] if asked else [])]
    return replace(request, messages=(*request.messages, *turns))
