"""A chat model as the judge. It answers in JSON, and nothing else is taken for a verdict."""

import json
import re
from dataclasses import dataclass

from medrepro.answers import visible_text
from medrepro.calls.prompts import Prompts
from medrepro.calls.question import Question
from medrepro.calls.types import Message, Picture, Program, Request, Unusable
from medrepro.engines.entry import Sampling
from medrepro.judges.base import Passage, Verdict

prompt = Prompts("medrepro/judges/prompts")


def read_verdict(reply: str, label_field: str, reason_field: str) -> Verdict | None:
    """One JSON object, bare or in a code fence, with a label of 0 or 1 and a reason."""
    body = re.sub(r"\A```(?:json)?|```\Z", "", visible_text(reply).strip(), flags=re.IGNORECASE)
    try:
        pairs = json.loads(body, object_pairs_hook=tuple, strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(pairs, tuple) or len(fields := dict(pairs)) < len(pairs):  # a repeated key is two verdicts
        return None
    label, reason = fields.get(label_field), fields.get(reason_field)
    if type(label) is not int or label not in (0, 1) or not isinstance(reason, str) or not reason.strip():
        return None
    return Verdict(bool(label), reason.strip().encode(errors="replace").decode())  # JSON admits lone surrogates


@dataclass(frozen=True)
class ChatJudge:
    sampling: Sampling
    sees_images: bool

    def answer(self, question: Question, given: str, case_report: str = "") -> Program[Verdict]:
        text = prompt("answer", question=question, given=given, case_report=case_report)
        return self._ask(text, (), "answer_correct", "answer_reasoning", "the predicted answer is correct")

    def passage(self, passage: Passage) -> Program[Verdict]:
        pictures = passage.pictures if self.sees_images else ()
        text = prompt("passage", passage=passage, pictures=pictures)
        return self._ask(text, pictures, "hallucinated", "reason", "the candidate is hallucinated")

    def _ask(self, text: str, pictures: tuple[Picture, ...], label: str, reason: str, meaning: str) -> Program[Verdict]:
        system = Message("system", (prompt("system"),))
        for attempt in range(self.sampling.attempts):
            form = prompt("format", label=label, reason=reason, meaning=meaning, again=attempt > 0)
            user = Message("user", (f"{text}\n\n{form}", *pictures))
            reply = yield Request((system, user), self.sampling.decoding, "judge", attempt)
            if verdict := read_verdict(reply.text, label, reason):
                return verdict
        raise Unusable(f"the judge gave no readable verdict in {self.sampling.attempts} attempts")
