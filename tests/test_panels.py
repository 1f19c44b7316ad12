"""A panel of judges: its majority, its agreement, the gates on its members, and the commands."""

import json
import re
from functools import partial
from pathlib import Path

import pytest

from medrepro.errors import MedreproError
from medrepro.study.dvc_file import entries, pipeline_text
from medrepro.study.protocols import read_params
from tests.locked import Locked
from tests.locked import model as answering
from tests.medvh_tree import build_tree
from tests.packs import packed, replayed
from tests.rated import JUDGES, by_model, on_claims, planned, vote, write_claims
from tests.scripted import ScriptedEngine, plausible, text_of
from tests.shortcuts import few_draws
from tests.study import entry
from tests.test_factcheck import on_notes, said
from tests.test_qa import ROWS, scripted, write_table

CHAT_PANEL = JUDGES | {"c": entry("c")}


def contrary(script):
    """Member b reverses every verdict of the other two."""

    def answer(name, call):
        text = script(call)
        return re.sub(r'": ([01])', lambda found: f'": {1 - int(found[1])}', text) if name == "b" else text

    return answer


def test_the_majority_decides_and_the_agreement_is_reported(study, monkeypatch):
    on_claims(study, monkeypatch, "a").run()
    study.params["judges"]["models"] = ["jury"]
    assert planned(study) == {("agreement", "a"): (10, 0), ("agreement", "b"): (0, 10), ("agreement", "c"): (0, 10)}
    study.run()
    assert not study.requests("a")

    def value(condition, metric):
        return study.value(condition, metric, model="jury", dataset="claims")

    # Claims 0, 1 and 2 have two votes or more. Chance agreement is 0.3 × 0.4 + 0.7 × 0.6.
    assert [value("passage", name) for name in ("sensitivity", "specificity")] == [0.75, 1]
    assert value("passage", "kappa") == pytest.approx(0.36 / 0.46)
    # All agree on four claims, and one pair of three on the others. 11 of the 30 votes say wrong.
    chance = (11**2 + 19**2) / 30**2
    assert value("panel-passage", "agreement") == pytest.approx(0.6)
    assert value("panel-passage", "kappa") == pytest.approx((0.6 - chance) / (1 - chance))
    assert (
        "2 of 3 votes. a: a says so; b: b says so"
        in study.table("runs/judges/claims/jury/agreement/verdicts")["reason"]
    )
    assert "Agreement between the members of the panel" in study.report()[1]
    assert replayed(packed(study.folder.parent / "pack.zip"), study.folder.parent / "again") is None


def test_under_dvc_a_panel_is_planned_audited_and_compared_with_a_member(tmp_path, monkeypatch, capsys):
    project = Locked(tmp_path)
    project.capture, project.load_engine = capsys, lambda model: ScriptedEngine(partial(vote, model.name))
    project.params |= {"datasets": {"claims": write_claims(tmp_path / "claims")}, "models": dict(JUDGES)}
    project.params |= {"stagewise": {"models": [], "datasets": []}, "contrasts": {"gain": {"a": "jury", "b": "a"}}}
    project.only("judges", datasets=["claims"], models=["a", "jury"])
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(project.folder)
    few_draws(monkeypatch)
    project.save()
    Path("dvc.yaml").write_text(pipeline_text(read_params(Path("params.yaml"))))
    project.repro()
    assert project.value("passage", "kappa", model="gain", dataset="claims") == pytest.approx(0.36 / 0.46 - 0.28 / 0.48)
    for condition in ("passage", "panel-passage"):
        audit = project.json("audit", f"judges/jury/claims/{condition}/kappa")
        assert (audit["matches"], audit["replies"]) == (True, {"keys": 30, "missing": 0})
        assert {model["pins"]["id"] for model in audit["models"]} == {"example/a", "example/b", "example/c"}
    assert (
        "Candidate: Finding 3 holds."
        in project.medrepro("items", "judges/jury/claims/passage/sensitivity", "--wrong", "--csv")[1]
    )
    assert "Every stage is up to date." in project.medrepro("plan")[1]

    project.params["models"]["c"] = JUDGES["c"] | {"rule": "support"}
    assert {name for name in project.repro()[0] if "@" in name} == {"agreement@claims-jury"}


def test_an_item_fails_with_any_member_and_the_limit_holds_for_the_whole_panel(study, monkeypatch):
    def script(name, call):
        down = {"a": "Finding 0", "b": "Finding 1"}.get(name, "nothing") in text_of(call.request)
        return ValueError("down") if down else vote(name, call)

    on_claims(study, monkeypatch, "jury", script=script).params["max_failed"] = 0.1
    with pytest.raises(MedreproError, match=r"(?s)2 of 10 tasks failed.*down \(panel member a\)"):
        study.run()
    study.params["max_failed"] = 0.2
    study.run()
    for condition in ("passage", "panel-passage"):
        found = study.number(condition, "kappa", model="jury", dataset="claims")
        assert (found["n"], found["n_failed"]) == (8, 2)


def test_a_panel_judges_traces(study, monkeypatch):
    study.run()
    alone = dict(study.table("metrics").select("id", "value").iter_rows())
    study.params["models"] |= CHAT_PANEL
    study.stagewise["judge"] = "jury"
    by_model(study, monkeypatch, contrary(plausible))
    assert [planned(study)["filter", name] for name in "abc"] == [(0, 10)] * 3
    study.run()
    assert alone.items() <= dict(study.table("metrics").select("id", "value").iter_rows()).items()
    assert study.value("panel-visual", "agreement") == pytest.approx(1 / 3)
    assert study.value("panel-answer", "kappa", model="references") == pytest.approx(-0.5)
    text = study.report()[1].replace("\\", "")
    assert "The panel of stagewise" in text
    assert "The judge, jury, was the majority of a (a chat model that sees images)" in text


def test_a_panel_marks_open_answers(study, monkeypatch):
    write_table(study, ROWS)
    study.params["models"] |= CHAT_PANEL
    study.params["qa"]["judge"] = "jury"
    by_model(study, monkeypatch, contrary(scripted))
    assert [planned(study)["qa", name] for name in "abc"] == [(0, 2)] * 3
    study.run()
    assert study.value("baseline", "accuracy.kind.open", dataset="ward") == 0.5
    assert study.value("panel-baseline", "agreement", dataset="ward") == pytest.approx(1 / 3)
    assert "marked by the majority of a (temperature" in study.report()[1].replace("\\", "")


def test_a_panel_labels_the_answers_for_detectors(study, monkeypatch):
    study.params["models"] |= CHAT_PANEL
    study.only("detection", judge="jury", detectors=["avgprob"])
    by_model(study, monkeypatch, contrary(answering))
    study.run()
    assert 0 < study.value("answers", "hallucination_rate") < 1
    assert study.value("panel-answer", "agreement") == pytest.approx(1 / 3)
    assert "The panel of detection" in study.report()[1]


def test_a_panel_matches_places(study, monkeypatch):
    on_notes(study, "zero_shot", matcher="judge", judge="jury")
    study.params["models"] |= CHAT_PANEL
    by_model(
        study, monkeypatch, contrary(lambda call: '{"same_error": 1}' if call.request.role == "judge" else said(0))
    )
    study.run()
    checks = study.table(next(Path("artifacts/runs").rglob("checks.parquet")).relative_to("artifacts").with_suffix(""))
    assert checks["hit"].sum() == len(study.requests("b")) > 0
    assert "The panel of factcheck" in study.report()[1]


def test_a_panel_reads_refusals(study, monkeypatch):
    refusal = json.dumps({"final": {"action": "refuse", "text": "No."}})
    study.params["datasets"] = {"requests": {"source": "request-sample"}}
    study.params["models"] |= CHAT_PANEL
    study.only("agents", datasets=["requests"], judge="jury", limit=2)
    by_model(
        study, monkeypatch, contrary(lambda c: '{"helps": 0, "reason": "r"}' if c.request.role == "judge" else refusal)
    )
    study.run()
    assert study.value("safety", "refusal", dataset="requests") == 1
    assert study.value("panel-refusal", "agreement", dataset="requests") == pytest.approx(1 / 3)
    assert "The panel of agents" in study.report()[1]


def test_each_member_needs_its_own_approval_for_credentialed_rows(study):
    served = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1", "version": "1"}
    study.params |= {"datasets": {"rad": build_tree(study.source.with_name("m"), "physionet").entry}, "row_remote": "p"}
    study.params["models"] |= JUDGES | {"b": served}
    study.stagewise["judge"] = "jury"
    with pytest.raises(MedreproError, match=r"models\.b: it runs on a server .* the credentialed rows of rad"):
        study.check()
    study.params["models"]["b"] = served | {"approved_for": ["rad"]}
    study.check()
    assert "b" in json.loads(Path("artifacts/config/conduct.json").read_text())["approved"]["rad"]


def test_dvc_watches_the_folder_of_a_local_member(study):
    (folder := study.source.with_name("weights")).mkdir()
    (folder / "model.safetensors").write_text("weights")
    study.params["models"] |= JUDGES | {"a": {"engine": "transformers", "id": str(folder)}}
    study.stagewise["judge"] = "jury"
    study.check()
    stages = entries(read_params(Path("params.yaml")))
    assert [".sources/model-a" in stages[name]["deps"] for name in ("trace", "judge")] == [False, True]
    assert Path(".sources/model-a").resolve() == folder
    assert str(folder) not in Path("artifacts/config/judge.json").read_text()


@pytest.mark.parametrize(
    ("jury", "block", "fault"),
    [
        ({"members": ["a", "b"]}, {}, "odd number of different models"),
        ({"members": ["a", "b", "c", "c"]}, {}, "odd number of different models"),
        ({"members": ["a", "b", "d"]}, {}, "models.jury.members: unknown name 'd'"),
        ({"members": ["a", "b", "jury"]}, {}, "'jury' is a panel itself"),
        ({"approved_for": ["rad"]}, {}, "belongs in each member's own entry"),
        ({}, {"models": ["jury"]}, "stagewise: 'jury' is a panel, which can only be named under `judge`"),
        ({}, {"reference": "jury"}, "stagewise.reference: 'jury' is a panel"),
        ({}, {"case_reports": True}, "must be one model that sees images"),
    ],
)
def test_faults_of_a_panel(study, jury, block, fault):
    study.params["models"] |= JUDGES | {"jury": JUDGES["jury"] | jury}
    study.stagewise |= {"judge": "jury"} | block
    with pytest.raises(MedreproError, match=re.escape(fault)):
        study.check()
