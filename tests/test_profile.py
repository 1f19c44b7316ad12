"""The capability profile: means of tasks across protocols."""

from pathlib import Path

import pytest

from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from schemas.profile import all_tags
from schemas.results import Evidence, ScoreSettings
from stages.score import derive
from tests.test_score import rows


def profile(tmp_path, tasks, **own):
    evidence = []
    for number, (estimator, values, *truths) in tasks.items():
        names = dict(zip(["protocol", "model", "dataset", "condition", "metric"], number.split("/"), strict=True))
        nothing = [row | {"counted": False, "status": "ok"} for row in rows(estimator, [None], **names)]
        evidence += rows(estimator, values, *truths, **names) if values else nothing
    write_table(Evidence, evidence, file := tmp_path / "evidence.parquet")
    numbers, _ = derive(ScoreSettings(seed=0, evidence=[str(file)], profile=all_tags(own)))
    return {(n["model"], n["condition"]): n for n in numbers if n["protocol"] == "profile"}


def test_a_dimension_is_the_plain_mean_of_the_tasks_that_were_measured(tmp_path):
    found = profile(
        tmp_path,
        {
            "dialogue/m/d/all/n5": ("rate", [1, 0, 0, 0]),
            "dialogue/m/e/all/n5": ("rate", [1, 0]),
            "agents/m/f/research/grounded": ("rate", [0.9]),
            "dialogue/m/d/o0c0d0/n5": ("rate", [1]),
            "dialogue/m/d/all/accuracy": ("rate", [1, 1, 0]),
            "dialogue/m/d/all/n4": ("rate", []),
            "dialogue/m/d/all/n3_paired": ("rate", []),
            "dialogue/other/d/all/accuracy": ("rate", [1]),
            "dialogue/other/d/all/n4": ("rate", [None]),
            "factcheck/floors/g/zero_shot/vc_f1": ("rate", [1]),
        },
    )
    assert {name: number["value"] for name, number in found.items()} == {
        ("m", "decision_support"): pytest.approx((0.25 + 0.5 + 0.9) / 3),
        ("m", "deep_research"): pytest.approx(0.9),
        ("m", "clinical_reasoning"): pytest.approx(2 / 3),
        ("other", "clinical_reasoning"): None,  # a task that failed is not one that was left out
    }
    support = found["m", "decision_support"]
    assert (support["n"], support["ci_low"] < support["value"] < support["ci_high"]) == (7, True)


def test_a_study_may_name_other_tasks_if_they_are_shares(tmp_path):
    tasks = {"stagewise/m/d/baseline/accuracy": ("rate", [1, 0]), "stagewise/m/d/rep-v/gain": ("difference", [-1])}
    assert profile(tmp_path, tasks) == {}
    assert profile(tmp_path, tasks, medical_qa=["stagewise/*/accuracy"])["m", "medical_qa"]["value"] == 0.5
    with pytest.raises(MedreproError, match=r"profile\.memory: stagewise/m/d/rep-v/gain is no share"):
        profile(tmp_path, tasks, memory=["stagewise/*/*"])


def test_an_undefined_dimension_gives_the_reason_of_the_task_at_fault(tmp_path):
    tasks = {"agents/m/d/rag/accuracy": ("rate", [1, 0]), "agents/m/d/rag/citation_precision": ("ratio", [0], [0])}
    found = profile(tmp_path, tasks, tool_use=["agents/rag/*"])["m", "tool_use"]
    assert (found["value"], found["undefined"]) == (None, "a part of this mean is undefined: its denominator is 0")


@pytest.mark.parametrize(
    ("own", "fault"),
    [
        ({"memroy": []}, "unknown dimension 'memroy'.*memory"),
        ({"memory": ["dialogue/n3"]}, "protocol/condition/metric"),
        ({"memory": ["dialog/all/n3"]}, "profile.memory: unknown name 'dialog'"),
    ],
)
def test_a_mistaken_task_is_refused(study, own, fault):
    study.params["profile"] = own
    with pytest.raises(MedreproError, match=fault):
        study.check()


def test_the_report_shows_what_was_not_measured_and_each_score_with_its_tasks(study):
    study.params["profile"] = {"medical_qa": ["stagewise/baseline/accuracy"]}
    study.run()
    study.report()
    table = Path("reports/out/report.md").read_text().partition("## Capability profile")[2]
    accuracy = f"{100 * study.value('baseline', 'accuracy'):.1f}"
    assert [line.count(accuracy) for line in table.splitlines() if line.startswith("| Medical QA")] == [1, 1]
    assert table.count("not measured") == 14
    assert "Accuracy (Stage-wise diagnosis, on rad)" in table
