import hashlib

import pytest
from jinja2 import Template

from medrepro.calls.question import Question
from medrepro.calls.types import Reply, Unusable
from medrepro.errors import MedreproError
from medrepro.judges import green
from tests.detector_oracle import oracle_cases

TEMPLATE = "Compare\n{reference}\nwith\n{candidate}\n"
QUESTION = Question("Which landmark? ", "open", {}, "cecum")
ERRORS = "[Clinically Significant Errors]:\n(a) False finding: 0.\n(b) Missed finding: {}.\n\n"
MATCHED = "[Matched Findings]:\n"


def judge(text, finish="stop", prompt_tokens=600):
    program = green.GreenJudge(TEMPLATE).answer(QUESTION, "colon")
    next(program)
    try:
        program.send(Reply("", text, finish, prompt_tokens, 100, "", ""))
    except StopIteration as end:
        return end.value
    raise AssertionError("it asked again")


@oracle_cases("green")
def test_parse(given, expected):
    counts = green.parse(**given)
    found = {"significant_errors": list(counts.significant_errors), "score": counts.score, "label": counts.hallucinated}
    assert vars(counts) | found == expected


def test_lines_in_any_order_and_a_repeated_tag():
    text = (
        "[Clinically Significant Errors]: \r\n(f) x: 4. y: 9.\r\n(a) x: 2.\r\n(a) x: 1.\r\n(2) x: 7.\r\n \r\n(c) x: 5."
    )
    assert green.parse(text).significant_errors == (2, 0, 0, 0, 0, 4)


def test_verdicts():
    assert judge(ERRORS.format(0) + MATCHED + "2. Cecum.").label is True
    assert judge(ERRORS.format(0) + MATCHED + "0.").label is False
    verdict = judge(ERRORS.format(1) + MATCHED + "3. Cecum.")
    assert (verdict.label, verdict.reason) == (False, "GREEN 0.75; matched findings: 3; significant errors: (b) 1")


def test_a_reply_cut_short_fails_until_its_counts_are_complete():
    counts = ERRORS.format(0) + MATCHED + "12."
    for end in range(len(counts)):
        with pytest.raises(Unusable, match="token limit"):
            judge(counts[:end], "length")
    assert judge(counts + " Cecum; cec", "length").label is True
    with pytest.raises(Unusable, match="token limit"):
        judge(MATCHED + "1. Cecum.\n\n[Clinically Significant Errors]:\n(a) False finding: 0.", "length")


@pytest.mark.parametrize(
    "text",
    ["", "Unable to compare.", ERRORS.format(1), MATCHED + "1.", ERRORS.format("1" * 5000) + MATCHED + "1."],
    ids=lambda text: text[:20],
)
def test_an_unreadable_reply_is_a_failure(text):
    with pytest.raises(Unusable, match="does not count"):
        judge(text)


def test_a_prompt_that_fills_the_context_is_a_failure():
    with pytest.raises(Unusable, match="reads 2048"):
        judge(ERRORS.format(0) + MATCHED + "1.", prompt_tokens=2048)


def test_the_request():
    question = Question("Which\none? ", "choice", {"A": "x", "B": r"{candidate} \1"}, "B")
    request = next(green.GreenJudge(TEMPLATE).answer(question, "{reference}" + "  w" * 400))
    prompt = "Compare\nWhich one? B. {candidate} \\1\nwith\nWhich one? {reference}" + " w" * 297 + "\n"
    assert [(message.role, message.parts) for message in request.messages] == [("user", (prompt,))]
    assert (request.role, request.decoding.temperature) == ("judge", 0)
    with pytest.raises(ValueError, match="must hold"):
        green.GreenJudge("{reference}")


def test_the_chat_template():
    text = Template(green.CHAT_TEMPLATE).render(messages=[{"content": "{{ P }}\n"}], bos_token="<s>", eos_token="</s>")
    assert text == "<s> <|user|>\n{{ P }}\n</s>\n<|assistant|>\n</s>\n<|assistant|>\n</s>"


def test_the_prompt_file_may_differ_only_as_editors_make_it(tmp_path, monkeypatch):
    monkeypatch.setattr(green, "PROMPT_SHA256", hashlib.sha256(TEMPLATE.encode()).hexdigest())
    path, exact = tmp_path / "green.txt", TEMPLATE.encode()
    with pytest.raises(MedreproError, match="make_prompt"):
        green.read_prompt(path)
    for content in (exact, exact[:-1], exact + b"\n", b"\xef\xbb\xbf" + (exact + b"\n").replace(b"\n", b"\r\n")):
        path.write_bytes(content)
        assert green.read_prompt(path) == TEMPLATE
    for content in (b"", b" " + exact, exact + b"\n\n", exact.replace(b"\n", b"\r"), TEMPLATE.encode("utf-16")):
        path.write_bytes(content)
        with pytest.raises(MedreproError, match="make_prompt"):
            green.read_prompt(path)
