"""A chat model as the judge. It answers in JSON, and nothing else is taken for a verdict."""

from dataclasses import dataclass

from medrepro.calls.prompts import Prompts
from medrepro.calls.question import Question
from medrepro.calls.types import Message, Picture, Program, Request, Unusable
from medrepro.engines.entry import Sampling
from medrepro.judges.base import Passage, Verdict
from medrepro.judges.verdicts import read_verdict

prompt = Prompts("medrepro/judges/prompts")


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
            truncated = reply.finish_reason == "length"
            if verdict := read_verdict(reply.text, label, reason, material=text, truncated=truncated):
                return verdict
        raise Unusable(f"the judge gave no readable verdict in {self.sampling.attempts} attempts")
