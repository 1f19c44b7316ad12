"""Ten items with known labels, through the real stages. The expected values were worked out by hand."""

import re

import pytest

from tests.scripted import judge, number_of, trace

CORRECT = {"baseline": "111111000x", "rep-v": "1111101110", "rep-k": "111100100x", "rep-vk": "1111111110"}
HALLUCINATED = {"baseline": "000000111x", "rep-v": "0000010001", "rep-vk": "0000000001"}  # V, K and R
HUMAN_V = "0010001001"


def script(call):
    role, item = call.request.role, number_of(call.request) - 1
    if role == "judge":
        return judge(call.request)
    if role == "reference":
        return trace()
    if CORRECT[role][item] == "x":
        return "I would rather just chat."
    answer = "yes" if CORRECT[role][item] == "1" else "no"
    text = "an invented claim" if HALLUCINATED.get(role, "0" * 10)[item] == "1" else "a sound claim"
    return {
        "baseline": trace(answer, visual=text),
        "rep-v": trace(answer, visual=None, knowledge=text),
        "rep-k": trace(answer, visual=None, knowledge=None),
        "rep-vk": trace(answer, visual=None, knowledge=None, reasoning=text),
    }[role]


@pytest.fixture
def worked(study):
    rows = [f"qid-{item:04},visual,{label}" for item, label in enumerate(HUMAN_V, start=1)]
    (study.folder / "labels.csv").write_text("\n".join(["item_id,stage,label", *rows]))
    study.stagewise["labels"] = {"rad": {"small": "labels.csv"}}
    study.script = script
    study.run()
    return study


def test_numbers(worked):
    expected = {
        ("baseline", "accuracy"): (0.6, 10),
        ("baseline", "acc_valid_only"): (6 / 9, 9),
        ("rep-v", "accuracy"): (0.8, 10),
        ("rep-v", "delta_accuracy"): (0.2, 10),
        ("rep-v", "fix"): (3 / 4, 4),
        ("rep-v", "break"): (1 / 6, 6),
        ("rep-k", "accuracy"): (0.5, 10),
        ("rep-k", "delta_accuracy"): (-0.1, 10),
        ("rep-k", "fix"): (1 / 4, 4),
        ("rep-k", "break"): (2 / 6, 6),
        ("rep-vk", "accuracy"): (0.9, 10),
        ("rep-vk", "delta_accuracy"): (0.3, 10),
        ("rep-vk", "fix"): (3 / 4, 4),
        ("rep-vk", "break"): (0.0, 6),
        ("rep-k", "h_v"): (0.4, 10),
        ("rep-v", "h_k"): (0.2, 10),
        ("rep-vk", "h_r"): (0.1, 10),
        ("rep-k", "kappa_h_v"): ((0.70 - 0.54) / (1 - 0.54), 10),
    }
    for name, (value, n) in expected.items():
        number = worked.number(*name)
        assert (number["value"], number["n"], number["n_failed"]) == (pytest.approx(value), n, 0), name
        assert number["ci_low"] <= number["value"] < number["ci_high"], name
        assert number["judge"] == "examiner (example/examiner)"
    assert worked.number("baseline", "accuracy")["n_unreadable"] == 1


def test_an_invalid_baseline_is_retried_and_costs_no_rep_k_or_judge_call(worked):
    last = [call.request for call in worked.calls if number_of(call.request) == 10]
    assert [request.attempt for request in last if request.role == "baseline"] == [0, 1]
    assert not [request for request in last if request.role == "rep-k"]
    verdicts = worked.table("runs/stagewise/rad/small/judge/replies").filter(item_id="qid-0010")
    assert set(verdicts["step"]) == {"rep-v/answer", "rep-v/knowledge", "rep-vk/answer", "rep-vk/reasoning"}


def test_evidence_leads_to_the_raw_replies(worked):
    evidence = worked.table("runs/stagewise/rad/small/judge/evidence")
    (keys,) = evidence.filter(condition="rep-v", metric="fix", item_id="qid-0007")["reply_keys"].to_list()
    texts = {
        key: text
        for stage in ("trace", "intervene", "judge")
        for key, text in worked.table(f"runs/stagewise/rad/small/{stage}/replies").select("key", "text").iter_rows()
    }
    assert [texts[key].rsplit("]")[-1] for key in keys] == [
        " no",
        '{"answer_correct": 0, "answer_reasoning": "scripted"}',
        " yes",
        '{"answer_correct": 1, "answer_reasoning": "scripted"}',
    ]


def test_report(worked):
    html, markdown = worked.report(figures=True)
    (row,) = [line for line in markdown.splitlines() if line.startswith("| small | 60.0 ")]
    assert re.findall(r"\| (\S+) \(", row) == ["60.0", "40.0", "20.0", "10.0"]
    (row,) = [line for line in markdown.splitlines() if line.startswith("| small | Reference K")]
    assert re.findall(r"\| (\S+) \(", row) == ["50.0", "−10.0", "25.0", "33.3"]
    assert 'href="#stagewise/small/rad/rep-k/kappa_h_v">0.35</a>' in html
    assert "Judge: examiner (example/examiner)" in html
    for kind in ("svg", "png", "pdf"):
        assert (worked.folder / f"reports/out/figures/fix-break-rad.{kind}").stat().st_size > 1000
