"""A reply that met the token limit is scored only by an answer that it stated, in each protocol that reads one."""

import pytest

from tests.scripted import judge, letter_of


def cut(text):
    return {"text": text, "finish_reason": "length"}


@pytest.mark.parametrize(("reply", "read"), [("Let me take them in turn.\n\n{}.", 0), ("Answer: {}\nThe angle is", 4)])
def test_traps(study, reply, read):
    study.only("traps", limit=4)
    study.script = lambda call: cut(reply.format(letter_of(call.request, "yes")))
    study.run()
    readings = study.table("runs/traps/rad/small/traps/readings")
    for condition in ("style-presence", "style-fcj"):
        choices = readings.filter(condition=condition, arm="b")["choice"]
        assert (len(choices), choices.count()) == (4, read)


@pytest.mark.parametrize(
    ("reply", "status"), [("Is it upright? Yes. Next I", "unreadable"), ("Yes, the angle is", "ok")]
)
def test_detection_asks_no_judge_about_a_reply_with_no_answer(study, reply, status):
    study.only("detection", judge="examiner", detectors=["avgprob"])
    study.script = lambda c: judge(c.request) if c.request.role == "judge" else cut(reply) | {"logprobs": [-1.0]}
    study.run()
    assert set(study.table("runs/detection/rad/small/label/labels")["status"]) == {status}
    assert bool(study.requests("judge")) == (status == "ok")


@pytest.mark.parametrize(("reply", "answer"), [("Is it upright? Yes. Next I", ""), ("Yes. The angle is", "Yes.")])
def test_a_stage_wise_answer_section_is_not_asked_again(study, reply, answer):
    def script(call):
        if call.request.role == "judge":
            return judge(call.request)
        if call.request.continues:
            return "one two three"
        return "yes" if call.request.role == "reference" else cut(reply)

    study.stagewise["trace_format"] = "sections"
    study.script = script
    study.run()
    assert set(study.table("runs/stagewise/rad/small/trace/traces")["answer"]) == {answer}
    assert {call.request.attempt for call in study.calls} == {0}
