"""One detector's score on one item, with what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from medrepro.pipeline.evidence import total_tokens
from stages.detection.answers import Answer


@dataclass(frozen=True, kw_only=True)
class Score:
    status: str
    score: float | None
    calls: int
    tokens: int | None  # None if a server does not say
    nli_pairs: int
    reply_keys: list[str]


def scored(
    score: float | None, replies: Sequence[Answer], nli_keys: Sequence[str] = (), *, failed: bool = False
) -> Score:
    """Give a score its status and cost. `replies` starts with the greedy answer, which has no score if it is empty."""
    failed = failed or any(reply.text is None for reply in replies)
    tokens = total_tokens([count for reply in replies for count in (reply.prompt_tokens, reply.reply_tokens)])
    keys = [*(reply.key for reply in replies), *nli_keys]
    return Score(
        status="failed" if failed else "ok",
        score=None if failed or not replies[0].text else score,
        calls=len(replies),
        tokens=tokens,
        nli_pairs=len(nli_keys),
        reply_keys=keys,
    )
