"""Which passages give a text under test away."""

import pytest

from medrepro.errors import MedreproError
from stages.factcheck.leaks import refuse_leaks
from stages.factcheck.texts import Item, Text

WORDS = "流感 是 一种 常见 的 呼吸道 传染病 ， 它 由 真菌 引起 ， 常见 症状 有 发热 和 咳嗽 。"
PIECES = ["He has a dry cough.", "His pulse is 90.", "The lungs are clear.", "He is given penicillin."]
OPENING = "A 45-year-old man, who smokes, comes to the clinic with cough, fever and a sharp pain in the left chest."


def check(text, *passages):
    """Both files number their rows from 1."""
    item = Item(
        item_id="1",
        group="",
        text=Text(text, "en", {}),
        has_error=False,
        error_sentence=None,
        span=None,
        corrected_text=None,
        labels={},
    )
    refuse_leaks([item], {str(number): passage for number, passage in enumerate(passages, start=1)}, "It")


@pytest.mark.parametrize(
    ("text", "passages", "how"),
    [
        ("Aspirin cures viral pneumonia.", ["So: aspirin cures viral pneumonia. More.", "Other."], "100% .* in 1"),
        ("流感由真菌致。", ["其他。", "据说，流感由真菌致。其他。"], "100% .* in 2"),
        (WORDS.replace(" ", ""), [f"摘录 ： {WORDS}"], "100% "),
        (" ".join(PIECES), PIECES, "100% "),
        ("".join(WORDS.split()), WORDS.split("，"), "100% "),
        (" ".join([OPENING, *PIECES]), [OPENING.replace(",", "") + " Nothing more."], "1 opens with the same words"),
    ],
)
def test_a_copy_is_found_however_short_or_cut_up(text, passages, how):
    with pytest.raises(MedreproError, match=f"\n  1: {how}"):
        check(text, *passages)


@pytest.mark.parametrize("text", ["Aspirin cures viral pneumonia.", "流感由真菌引起。", "..."])
def test_a_shared_number_or_topic_is_no_leak(text):
    check(text, "Aspirin never cures viral pneumonia.", "流感由病毒引起，脚癣由真菌引起。", "---")
