"""GREEN as the judge: a model fine-tuned to count an answer's errors and matched findings against a reference.

It knows one prompt, which is its authors' and is not shipped here. The user supplies it, and its hash is checked.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from medrepro.calls.question import Question
from medrepro.calls.types import Decoding, Message, Program, Request, Unusable
from medrepro.errors import MedreproError
from medrepro.judges.base import Verdict

PROMPT_SHA256 = "62ff3675597dd0994584f5b08cd33076bc5d74c72de27cf0124b0a9dac8aad0f"
CHECKPOINT = "GREEN-RadLlama2-7b"
CONTEXT = 2048  # tokens, the prompt's included
WORDS = 300

# The empty assistant turn and the last end-of-text token are odd, but published scores were made with them.
# The space stands for the word-start mark that Llama's tokenizer adds after its own BOS, but not a written one.
CHAT_TEMPLATE = (
    "{% if messages | length != 1 %}{{ raise_exception('GREEN takes one message') }}{% endif %}"
    "{{ bos_token + ' <|user|>\\n' + messages[0]['content'] + eos_token }}"
    "{{ ('\\n<|assistant|>\\n' + eos_token) * 2 }}"
)

_ERRORS = "[Clinically Significant Errors]:"
_MATCHED = "[Matched Findings]:"
_PLACEHOLDER = re.compile(r"\{(reference|candidate)\}")
_BLANK_LINE = re.compile(r"\n\s*\n")
_MATCHED_COUNT = re.compile(r"(\d+)\.")
_HOW_TO_MAKE = (
    'Save the text that make_prompt("{reference}", "{candidate}") returns, as UTF-8. The function is in '
    "green_score/utils.py of https://github.com/Stanford-AIMI/GREEN, commit d72c195."
)


@dataclass(frozen=True)
class Counts:
    """What a reply says. Unless `parse_ok`, a section is missing, and the score means nothing."""

    significant_errors: tuple[int, ...]  # of the kinds (a) to (f)
    matched: int
    parse_ok: bool

    @property
    def score(self) -> float:
        return self.matched / (self.matched + sum(self.significant_errors)) if self.matched else 0.0

    @property
    def hallucinated(self) -> bool:
        """Whether the score is below 1."""
        return not self.matched or any(self.significant_errors)


def parse(text: str) -> Counts:
    """Read a reply by GREEN's own rules, under which a count that no full stop follows is 0."""
    matched = _MATCHED_COUNT.match(_section(text, _MATCHED))
    try:
        errors = _error_counts(_section(text, _ERRORS))
        return Counts(errors, int(matched[1]) if matched else 0, _ERRORS in text and _MATCHED in text)
    except ValueError:  # thousands of digits, from a judge caught in a loop
        return Counts((0,) * 6, 0, False)


def read_prompt(path: Path) -> str:
    """GREEN's prompt, from a file that may differ from it by a BOM, CRLF line ends and a final newline."""
    try:
        text = Path(path).read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except (OSError, UnicodeDecodeError) as error:
        raise MedreproError(f"Cannot read GREEN's prompt from {path}: {error}. {_HOW_TO_MAKE}") from error
    for candidate in (text, text.removesuffix("\n"), f"{text}\n"):
        if hashlib.sha256(candidate.encode()).hexdigest() == PROMPT_SHA256:
            return candidate
    raise MedreproError(f"{path} is not GREEN's prompt, whose SHA-256 is {PROMPT_SHA256}. {_HOW_TO_MAKE}")


@dataclass(frozen=True)
class GreenJudge:
    """It asks once: greedy decoding of a fixed prompt would give the same reply again."""

    template: str

    def __post_init__(self) -> None:
        if set(_PLACEHOLDER.findall(self.template)) != {"reference", "candidate"}:
            raise ValueError("the template must hold {reference} and {candidate}")

    def answer(self, question: Question, given: str) -> Program[Verdict]:
        """True if GREEN is 1."""
        texts = {"reference": question.truth, "candidate": given}
        prompt = _PLACEHOLDER.sub(lambda m: " ".join(f"{question.text} {texts[m[1]]}".split()[:WORDS]), self.template)
        reply = yield Request((Message("user", (prompt,)),), Decoding(0.0, 1.0, CONTEXT), "judge")
        if (reply.prompt_tokens or 0) >= CONTEXT:
            raise Unusable(f"the prompt has {reply.prompt_tokens} tokens and GREEN reads {CONTEXT}")
        if reply.finish_reason == "length" and not _counts_are_complete(reply.text):
            raise Unusable("GREEN's reply reached the token limit before its counts were complete")
        counts = parse(reply.text)
        if not counts.parse_ok:
            raise Unusable("GREEN's reply does not count both significant errors and matched findings")
        errors = ", ".join(f"({tag}) {n}" for tag, n in zip("abcdef", counts.significant_errors, strict=True) if n)
        reason = f"GREEN {counts.score:.3g}; matched findings: {counts.matched}; significant errors: {errors or 0}"
        return Verdict(not counts.hallucinated, reason)


def _after(text: str, header: str) -> str:
    return text.partition(header)[2].lstrip()


def _section(text: str, header: str) -> str:
    return _BLANK_LINE.split(_after(text, header), maxsplit=1)[0]


def _error_counts(section: str) -> tuple[int, ...]:
    tags = "abcdef" if re.search(r"\([a-f]\) ", section) else "123456"
    counts = dict.fromkeys(tags, 0)
    if not section.startswith("No"):
        # Of two lines with one tag, GREEN takes the one that sorts last.
        for tag, line in sorted(re.findall(rf"\(([{tags}])\) (.*)", section)):
            if count := re.search(r": (\d+)\.", line):
                counts[tag] = int(count[1])
    return tuple(counts.values())


def _counts_are_complete(text: str) -> bool:
    """Whether more text could not change them."""
    matched = _after(text, _MATCHED)
    return bool(_BLANK_LINE.search(_after(text, _ERRORS)) and (_MATCHED_COUNT.match(matched) or matched[:2] == "No"))
