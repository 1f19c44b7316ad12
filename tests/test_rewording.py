"""Which changed requests are taken for edits. test_replay.py runs this on packs."""

import json

import pytest

from medrepro.packs.rewording import Asked, count_edited


def talk(*texts):
    roles = ("user", "assistant")
    return json.dumps({"messages": [{"role": roles[at % 2], "parts": [{"text": t}]} for at, t in enumerate(texts)]})


@pytest.mark.parametrize(
    ("now", "edited"),
    [
        (talk("Please help.", "search a", "None, alas.", "search b", "One, alas."), 0),
        (talk("Please help.", "search b", "One, alas."), 0),  # the longer results left room for one turn
        (talk("Help.", "search a", "None.", "search c", "One."), 1),
    ],
)
def test_a_conversation_is_judged_by_the_models_latest_turn(now, edited):
    then = talk("Help.", "search a", "None.", "search b", "One.")
    assert count_edited([Asked("step", then, now)], {"Help."}) == edited


def test_a_reworded_branch_that_one_item_takes_is_no_edit():
    asked = [Asked("step", talk(f"Question: {n}"), talk(f"Question: {n}")) for n in "abc"]
    asked.append(Asked("step", talk("Question: d Pick one."), talk("Question: d Choose a letter.")))
    assert count_edited(asked, {"Question:", "Choose a letter."}) == 0
