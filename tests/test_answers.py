"""The answer readers, against model-written cases and generated replies."""

import json
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medrepro.answers import read_choice, read_yes_no, visible_text
from medrepro.answers.reasoning import without_marks

CASES = [
    pytest.param(json.loads(line), id=f"{path.stem}:{number}")
    for path in sorted((Path(__file__).parent / "data").glob("answers*.jsonl"))
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1)
]
OPTIONS = {"A": "CT", "B": "MRI", "C": "Ultrasound", "D": "X-ray"}

FRAGMENTS = [
    *"ABCDIab.,:;?()[]{}\"'*$\\/\n\ue000是否",
    *[" ", ". ", " or ", " not ", " is ", "yes", "no", "Wait, ", "Answer: ", "the answer is ", " is correct"],
    *["<think>", "</think>", "<answer>", "\\boxed{", '"answer": ', "答案", *OPTIONS.values()],
]
replies = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=20).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize("case", CASES)
def test_case(case: dict[str, Any]) -> None:
    reply, truncated = case["reply"], case.get("truncated", False)
    if case["kind"] == "choice":
        answer = read_choice(reply, case["options"], truncated=truncated)
    else:
        answer = read_yes_no(reply, truncated=truncated)
    assert answer == case["expected"], f"{case['note']}: {reply!r}"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (" **B**\n\nIt is bright. ", "**B**\n\nIt is bright."),
        ("<think>A?</think>\nB", "B"),
        ("A?</think>C?</think>B", "B"),
        ("<think>A, or", ""),
        ("<think>A?</think>B<think>or", "B"),
        ("<THINKING>A?</THINKING>B", "B"),
        ("<unused94>thought\nA?<unused95>B", "B"),
        ("<unused94>thought\nA, or", ""),
        ("B <reasoning>It is bright.</reasoning>", "B"),
        ("[Reasoning] It is bright. [Answer] B", "[Reasoning] It is bright. [Answer] B"),
    ],
)
def test_visible_text(reply: str, expected: str) -> None:
    assert visible_text(reply) == expected


@seeded
@given(replies, st.dictionaries(st.sampled_from("ABCDIa"), replies, max_size=4))
def test_any_reply_gives_an_option_or_nothing(reply: str, options: dict[str, str]) -> None:
    assert read_choice(reply, options) in {*options, None}
    assert read_yes_no(reply) in {"yes", "no", None}


@seeded
@given(replies, replies)
def test_reasoning_never_changes_the_answer(reasoning: str, reply: str) -> None:
    whole = f"<think>{reasoning}</think>{reply}"
    assert read_choice(whole, OPTIONS) == read_choice(reply, OPTIONS)
    assert read_yes_no(whole) == read_yes_no(reply)


def test_without_marks_keeps_the_reasoning() -> None:
    assert without_marks("<unused94>thought\nA? <unused95>B <reasoning>Bright.</reasoning>") == "\nA? B Bright."


@seeded
@given(replies)
def test_a_cut_reply_gives_the_same_answer_or_none(reply: str) -> None:
    assert read_yes_no(reply, truncated=True) in {read_yes_no(reply), None}
    assert read_choice(f"{reply}.", OPTIONS, truncated=True) in {read_choice(f"{reply}.", OPTIONS), None}


@seeded
@given(st.permutations(list(OPTIONS.values())), st.sampled_from("ABCD"))
def test_an_option_is_read_wherever_it_is_listed(texts: list[str], letter: str) -> None:
    options = dict(zip("ABCD", texts, strict=True))
    for reply in (letter, options[letter], f"{letter}. {options[letter]}", f"The answer is {options[letter]}."):
        assert read_choice(reply, options) == letter
