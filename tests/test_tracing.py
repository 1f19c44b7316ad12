import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stages.stagewise.tracing import ANSWER, MARKERS, parse

V, K, R = "[Visual Recognition] one two three ", "[Knowledge Recall] four five six ", "[Reasoning] seven eight nine "


def test_markers_anywhere_and_the_answer_leaves_the_reasoning():
    trace = parse(f"Chatter. {V}{K}{R}[Answer]\n\n  Left lung \nBecause.\n[Answer] Right", {})
    assert (trace.status, trace.answer) == ("ok", "Left lung")
    assert (trace.visual, trace.knowledge, trace.reasoning) == ("one two three", "four five six", "seven eight nine")


def test_the_last_non_empty_repeat_wins():
    trace = parse(f"{V}[Visual Recognition] a b c d{K}[Visual Recognition]\n{R}[Answer] no", {})
    assert (trace.status, trace.visual) == ("ok", "a b c d")


@pytest.mark.parametrize(
    "reply",
    [
        f"{V}{K}{R}",
        f"{V}{K}{R}[Answer] \n",
        f"{V}{K}{R}[answer] no",
        f"{V.lower()}{K}{R}[Answer] no",
        f"{V}{K}[Answer] no {R}",
        f"{V}{K}[Reasoning] two words [Answer] no it is not",
        f"{V}{R}[Answer] no",
    ],
)
def test_invalid(reply):
    assert parse(reply, {}).status == "unreadable"


def test_markdown_round_the_markers_is_neither_text_nor_answer():
    trace = parse(
        "**[Visual Recognition]**\na b c\n\n### [Knowledge Recall]\nd e f\n**[Reasoning]:** g h i **[Answer]**\nNo", {}
    )
    assert (trace.visual, trace.knowledge, trace.reasoning, trace.answer) == ("a b c", "d e f", "g h i", "No")


def test_an_answer_cut_by_the_token_limit_is_no_answer():
    assert parse(f"{V}{K}{R}[Answer] No", {}, truncated=True).status == "unreadable"
    assert parse(f"{V}{K}{R}[Answer] No\nTo sum up: No", {}, truncated=True).answer == "No"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*MARKERS.values(), ANSWER, "\n", " word ", "*"]) | st.text(max_size=5)))
def test_given_stages_never_change(pieces):
    trace = parse("".join(pieces), {"visual": "as given", "knowledge": "also given"})
    assert (trace.visual, trace.knowledge) == ("as given", "also given")
    assert trace.status == "unreadable" or (trace.answer and len(trace.reasoning.split()) >= 3)
