"""Separate a model's reasoning from its reply, by the marks that each family of models puts around it."""

import re

from medrepro.answers.patterns import lazy

_TOKENS = [  # each pair opens and closes reasoning that comes before the reply
    (r"<(?:\w{1,8}:)?think(?:ing)?>", r"</(?:\w{1,8}:)?think(?:ing)?>"),  # Qwen, DeepSeek; <seed:think> of Seed-OSS
    (r"<unused94>(?:thought)?", r"<unused95>"),  # MedGemma
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    (r"\[think\]", r"\[/think\]"),  # Magistral
    (r"<\|think(?:ing)?\|>", r"<\|/think(?:ing)?\|>"),
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (r"<\|(?:start_thinking|begin_of_thought)\|>", r"<\|(?:end_thinking|end_of_thought)\|>"),  # Command, OpenThinker
    (r"<\|channel\|>analysis(?:<\|message\|>)?", r"<\|channel\|>final[^\n]{0,40}?<\|message\|>"),  # gpt-oss
    (r"\A(?-i:analysis(?=[A-Z]))", r"(?-i:assistantfinal)"),  # gpt-oss, decoded without its special tokens
]
_OPENING = lazy("|".join(opening for opening, _ in _TOKENS), re.I)
_CLOSING = lazy("|".join(closing for _, closing in _TOKENS), re.I)

# Any model may write these of its own accord, before or after its answer.
_TAG = r"(thoughts?|reason(?:ing)?|analysis|reflection|scratchpad|思考)"
_BLOCK = lazy(
    rf"<{_TAG}>.*?(?:</\1>|\Z)"
    r"|\A\s*## Thinking\s.*?(?:^## Final Response\b:?|(?=^(?:#+ |\*\*)?(?:final )?answer\b)|\Z)",  # HuatuoGPT-o1
    re.I | re.M | re.S,
)
_UNOPENED = lazy(rf"</{_TAG}>", re.I)
_MARK = lazy(rf"{_OPENING.pattern}|{_CLOSING.pattern}|</?{_TAG}>", re.I)


def visible_text(reply: str) -> str:
    """Return the reply without its marked reasoning.

    Chat templates often supply the opening mark, so all that precedes the last closing mark is reasoning. A block that
    never closes was cut off, and is reasoning to its end.
    """
    text = _OPENING.split(_CLOSING.split(reply)[-1], maxsplit=1)[0]
    return _UNOPENED.split(_BLOCK.sub("\n", text))[-1].strip()


def without_marks(reply: str) -> str:
    """Return the reasoning and the reply as one text, without the marks between them."""
    return _MARK.sub("", reply)


def opening_mark(reply: str, *, apart: bool) -> str:
    """Return the mark that opens this model's reasoning, if it wrote any. With `apart`, a server took that out."""
    if found := _OPENING.search(reply):
        return f"{found[0]}\n" if found[0] == "<think>" else found[0]
    return "<think>\n" if apart or "</think>" in reply else ""
