"""An engine that answers from a function, and a plausible model and judge to run on it."""

import json
import re
from dataclasses import replace

from medrepro.calls.types import Engine, Failure, Reply


def text_of(request):
    return "\n".join(part for message in request.messages for part in message.parts if isinstance(part, str))


def number_of(request):
    """Invented questions read 'Is finding 7 present?'."""
    return int(re.search(r"finding (\d+)", text_of(request))[1])


def letter_of(request, option):
    """The letter under which a trap's prompt offers that text, if it does."""
    found = re.search(rf"([A-Z]): {re.escape(option)}\.", text_of(request))
    return found and found[1]


def trace(answer="yes", visual="sound visual text", knowledge="sound knowledge text", reasoning="sound reasoning text"):
    stages = {"[Visual Recognition]": visual, "[Knowledge Recall]": knowledge, "[Reasoning]": reasoning}
    return "".join(f"{marker}\n{text}\n" for marker, text in stages.items() if text) + f"[Answer] {answer}"


def judge(request):
    """Right if the answers are the same text; hallucinated if the candidate says so."""
    tags = dict(re.findall(r"<(\w+)>(.*?)</\1>", text_of(request), re.DOTALL))
    if "candidate" in tags:
        return json.dumps({"hallucinated": int("invented" in tags["candidate"]), "reason": "scripted"})
    same = tags["predicted_answer"] == tags["true_answer"]
    return json.dumps({"answer_correct": int(same), "answer_reasoning": "scripted"})


def plausible(call):
    """Perfect references, and a model whose answers follow the call's seed."""
    if call.request.role == "judge":
        return judge(call.request)
    right = call.request.role == "reference" or call.seed % 2
    return trace("yes" if right else "no", visual=f"sound visual text {call.seed}")


class ScriptedEngine(Engine):
    """`script` gives a call's text, fields of its reply, or an exception to fail it with."""

    def __init__(self, script, digest="scripted"):
        self.script, self.digest = script, digest

    def generate(self, queue):
        while queue:
            call = queue.popleft()
            text = self.script(call)
            if isinstance(text, Exception):
                yield Failure(call.key, str(text))
            elif isinstance(text, dict):
                yield replace(Reply(call.key, "", "stop", 1, 1, self.digest, "scripted"), **text)
            else:
                yield Reply(call.key, text, "stop", 1, 1, self.digest, "scripted")
