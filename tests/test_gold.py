"""Importing references in the layout of the authors' gold_cot.jsonl, on invented lines."""

import json

import pytest

from medrepro.errors import MedreproError
from tests.scripted import number_of, text_of
from tests.study import release_rows, write_release

# The hub copy sorts its twelve test rows as text: 0, 1, 10, 11, 2, 3...
HUB_ROW = {1: 0, 2: 1, 11: 2, 12: 3, 3: 4, 4: 5}


def line(item, **changes):
    cot = {
        "raw": "ignored",
        "visual_recognition": {"text": f"gold sees {item}"},
        "knowledge_recall": {"text": f"gold knows {item}"},
        "reasoning": {"text": f"gold thinks {item}", "answer": "yes"},
    }
    fields = {"question": f"is finding {item} present?", "answer": "yes", "split": "test", "images": ["elsewhere.jpg"]}
    return fields | {"original_index": HUB_ROW[item], "gold_cot": cot, "gold_cot_meta": {"is_correct": True}} | changes


def run(study, lines):
    write_release(study.source, release_rows(12))
    (study.folder / "gold.jsonl").write_text("\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines))
    study.stagewise |= {"gold": {"rad": "gold.jsonl"}, "reference": None}
    study.run()


def test_lines_join_on_the_hub_row_in_any_order_and_cost_no_call(study):
    lines = [line(3), line(11), "", line(1, cot_valid=False), line(2, gold_cot_meta={"is_correct": False})]
    run(study, lines)
    assert not study.requests("reference")
    assert study.table("runs/stagewise/rad/references/filter/replies").is_empty()
    assert {number_of(r): f"gold sees {number_of(r)}\n" in text_of(r) for r in study.requests("rep-v")} == {
        3: True,
        11: True,
    }
    assert [study.value("funnel", s, "references") * 12 for s in ("generated", "well_formed", "kept")] == [4, 3, 2]


def test_source_id_outranks_the_row_and_a_line_with_no_verdict_is_judged(study):
    run(study, [line(3, source_id="qid-0003", original_index=0, gold_cot_meta={})])
    assert study.table("runs/stagewise/rad/references/filter/replies")["item_id"].to_list() == ["qid-0003"]


def test_lines_for_items_outside_the_sample_are_passed_over(study):
    study.params["datasets"]["rad"]["limit"] = 6
    run(study, map(line, HUB_ROW))
    sampled = {int(item_id[4:]) for item_id in study.table("data/rad/items")["item_id"]}
    assert set(map(number_of, study.requests("baseline"))) == sampled & set(HUB_ROW) != set(HUB_ROW)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (line(1), "line 1 is already the reference for item qid-0001"),
        (line(2, original_index=99), "no test item of rad has the original_index 99"),
        (line(2, original_index=2), "its question differs from that of item qid-0011"),
        (line(2, answer="no"), "its answer differs"),
        (line(2, split="train"), "its split is 'train'"),
        (line(2, gold_cot={}), "gold_cot.visual_recognition: is missing"),
        ('{"question": ', "Invalid JSON"),
    ],
)
def test_a_bad_line_is_named(study, second, message):
    with pytest.raises(MedreproError, match=f"gold.jsonl, line 2: {message}"):
        run(study, [line(1), second])
