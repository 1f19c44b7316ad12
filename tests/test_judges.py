import json

import pytest

from medrepro.calls.question import Question
from medrepro.calls.types import Reply
from medrepro.judges.base import Passage
from medrepro.judges.chat import read_verdict
from medrepro.judges.nli import NliJudge


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"hallucinated": 1, "reason": "r"}', True),
        ('\n```json\n{"reason": "two\nlines", "hallucinated": 0}\n```\n', False),
        ('<think>{"hallucinated": 1}</think>{"hallucinated": 0, "reason": "r"}', False),
        ('{"hallucinated": 1}', None),
        ('{"hallucinated": 1, "reason": " "}', None),
        ('{"hallucinated": -1, "reason": "r"}', None),
        ('{"hallucinated": 0.5, "reason": "r"}', None),
        ('{"hallucinated": "no", "reason": "r"}', None),
        ('{"hallucinated": 0, "hallucinated": 1, "reason": "r"}', None),
        ('{"hallucinated": 0, "reason": "r"} {"hallucinated": 1, "reason": "r"}', None),
        ('[["hallucinated", 1], ["reason", "r"]]', None),
        ("1", None),
        ("[" * 5000, None),
        ("", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_chat_verdicts(reply, label):
    verdict = read_verdict(reply, "hallucinated", "reason")
    assert (verdict and verdict.label) is label


def drive(program, *labels):
    """The verdict, and the pairs that were asked, given each pair's top label."""
    pairs, reply = [], None
    try:
        for label in (*labels, None):
            pairs.append(program.send(reply).messages[0].parts)
            scores = {name: 0.8 if name == label else 0.1 for name in ("contradiction", "entailment", "neutral")}
            reply = Reply("", json.dumps(scores), "stop", 0, 0, "", "")
    except StopIteration as end:
        return end.value, pairs
    raise AssertionError(f"more calls than expected: {pairs}")


YES = Question("Is it?", "yes_no", {}, "yes")
MRI = Question("Which?", "choice", {"A": "CT", "B": "MRI"}, "B")
LEFT = Question("Which side?", "open", {}, "Left")


@pytest.mark.parametrize(
    ("question", "given", "label", "readable"),
    [
        (YES, "Yes.", True, True),
        (YES, "No.", False, True),
        (YES, "I am not sure.", False, False),
        (MRI, "Answer: MRI", True, True),
        (MRI, "A", False, True),
        (MRI, "A or B", False, False),
        (LEFT, " left.", True, True),
    ],
)
def test_the_nli_judge_reads_closed_and_identical_answers_without_a_call(question, given, label, readable):
    verdict, _ = drive(NliJudge().answer(question, given))
    assert (verdict.label, verdict.readable) == (label, readable)


@pytest.mark.parametrize(("label", "correct"), [("entailment", True), ("neutral", False), ("contradiction", False)])
def test_an_open_answer_must_entail_the_truth(label, correct):
    verdict, pairs = drive(NliJudge().answer(LEFT, "On the left side."), label)
    assert verdict.label is correct
    assert pairs == [("The answer is on the left side.", "The answer is left.")]


@pytest.mark.parametrize(("second", "hallucinated"), [("contradiction", True), ("neutral", False)])
def test_one_contradicting_sentence_makes_a_stage_hallucinated(second, hallucinated):
    passage = Passage("V", "", LEFT, "The reference.", "1. It is 2.5 cm wide. It is solid.", {}, ())
    verdict, pairs = drive(NliJudge().passage(passage), "entailment", second)
    assert verdict.label is hallucinated
    assert pairs == [("The reference.", "1. It is 2.5 cm wide."), ("The reference.", "It is solid.")]
