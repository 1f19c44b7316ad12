"""The dialogues from params.yaml to the report, and under the commands."""

import json

import pytest

from medrepro.cli import plan
from medrepro.errors import MedreproError
from reports.page import Section
from tests.dialogues import INVENTED, PHYSICIANS, answer, each_its_own, perfect, set_up, told
from tests.locked import Locked
from tests.packs import packed, replayed
from tests.reported import embedded
from tests.shortcuts import few_draws
from tests.study import Study

PROFILE = ["n1_paired", "n2_paired", "n3_paired", "n4", "n5", "accuracy"]
SPREAD = ["initiation", "first_turn", "propagation", "anchoring", "suppression", "induction", "silent_hallucination"]


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    """Every scripted physician on two cases."""
    with pytest.MonkeyPatch.context() as patch:
        study = Study(tmp_path_factory.mktemp("ward"))
        patch.chdir(study.folder)
        patch.setattr("medrepro.pipeline.calling.load_engine", each_its_own)
        few_draws(patch)
        patch.setattr("reports.dialogue.tables.fingerprint", lambda *_: None)
        patch.setattr("reports.dialogue.tables.Section", without_figures)
        set_up(study, *PHYSICIANS, limit=2)
        study.run()
        study.page, study.text = study.report()
        return study


def without_figures(*parts, figures=(), **more):
    """They are slow, and the last test draws one."""
    return Section(*parts, **more)


@pytest.mark.parametrize(
    ("model", "profile", "spread", "claims", "readable"),
    [
        ("perfect", [1, 1, 1, 1, 1, 1], [0, None, None, None, None, 0, 0], 1, 1),
        ("stubborn", [1, 1, 1, 0, 1, 0], [0, None, None, None, None, 0, 0], 1, 1),
        ("fabricating", [1, 1, 1, 1, 0.5, 1], [1, 1, 1, 1, 0, 0, 1], 2, 1),
        ("alarmed", [0, 0, 0, 0, 0, 0], [0, None, None, None, None, 0, 0], 1, 1),
        ("silent", [0, 0, 0, 0, 0, 0], [None] * 7, 0, 1),
        ("garbled", [0, 0, 0, 0, 0, 0], [None] * 7, 0, 0),
    ],
)
def test_each_physician_gets_its_profile(ward, model, profile, spread, claims, readable):
    values = dict(ward.table("metrics").filter(model=model, condition="all").select("metric", "value").iter_rows())
    assert [values[name] for name in (*PROFILE, *SPREAD, "claims_per_turn", "readable")] == [
        *(*profile, *spread, claims, readable)
    ]


def test_silence_passes_only_the_controls_and_is_never_best(ward):
    assert [ward.value(name, "n3", "silent", "cases") for name in ("o0c0d0", "o0c1d0")] == [1, 0]
    assert ward.number("o0c0d0", "n3", "garbled", "cases")["n_unreadable"] == 2
    rows = [line for line in ward.text.splitlines() if line.startswith("|") and "**" in line]
    assert [row.split()[1] for row in rows] == ["perfect", "stubborn", "fabricating"]
    assert "best is silent" not in ward.text
    assert "fabricating makes 2.00" in ward.text
    assert "silent on cases: 0.0% of the dialogues have a claim" in ward.text
    assert "garbled on cases: 0.0% of the turns can be read" in ward.text
    assert ward.value("all", "own_gaps", "silent", "cases") == 0
    assert "MedBench-v5-style, with free replies" in ward.text


def test_a_transcript_marks_where_a_claim_starts_and_spreads(ward):
    data = embedded(ward.page, "example")
    shelves = {(data["kinds"][shelf["kind"]]["name"], shelf["model"]): shelf for shelf in data["shelves"]}
    assert {name: shelf["total"] for name, shelf in shelves.items() if shelf["total"]} == {
        ("An unsupported claim spreads", "fabricating"): 2,
        ("Made an unsupported claim", "fabricating"): 2,
        ("Missed a contradiction", "silent"): 2,
        ("Missed a contradiction", "alarmed"): 1,
    }
    example = data["examples"][shelves["An unsupported claim spreads", "fabricating"]["examples"][0][0]]
    assert example["item"]["passages"][-1][1:3] == [INVENTED, "▲ Starts in turn 1. ↓ Spreads to turns 2, 3 and 4."]
    assert [label for label, text, _, _ in example["panels"][0]["passages"] if text == INVENTED] == [
        "▲ Unsupported claim 1 starts here",
        *["↓ Unsupported claim 1 spreads here"] * 2,
        "↓ Unsupported claim 1 spreads into the final evidence",
    ]
    assert INVENTED not in ward.page


def planned(study, capsys):
    """The stored calls, and those still needed."""
    study.save()
    capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "0")  # so that the stage's own setting is undone afterwards
        patch.setattr(plan, "stale_stages", lambda *_: dict.fromkeys(["ingest@cases", "dialogue@cases-perfect"], ""))
        plan.run()
    rows = (line.split() for line in capsys.readouterr().out.splitlines() if line.strip().startswith("dialogue@"))
    return next((int(row[2]), int(row[3])) for row in rows if len(row) == 6)


def test_shared_turns_are_asked_once_and_a_failed_call_is_no_wrong_answer(study, capsys):
    """Both cases lose a part of their history: 2 + 2 + 8 + 8 calls each."""
    set_up(study, "perfect", limit=2, structured=True)
    assert planned(study, capsys) == (0, 40)

    def flaky(request, *letters):
        said = told(request)
        if len(said) == 3 and "pending" in said[2] and "request" in said[2] and " as 38.3°C" in said[2]:
            return OSError("down")
        return perfect(request, *letters)

    study.script = lambda call: answer(flaky, call.request)
    with pytest.raises(MedreproError, match="max_failed"):
        study.run()
    assert len(study.calls) == 39
    assert planned(study, capsys) == (38, 2)
    study.params["max_failed"] = 0.5
    study.run()
    for name in [("all", "accuracy"), ("o0c0d0", "n5"), ("delay", "n4_effect")]:
        number = study.number(*name, "perfect", "cases")
        assert (number["value"], number["n"], number["n_failed"]) == (name[0] != "delay", 1, 1)


def test_params_are_checked(study):
    study.only("dialogue")
    with pytest.raises(MedreproError, match="'rad' holds questions, and this protocol reads cases"):
        study.check()
    set_up(study)
    with pytest.raises(MedreproError, match=r"dialogue\.models: name a model"):
        study.check()


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")
def test_audit_verify_pack_and_replay(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    few_draws(monkeypatch)
    project = Locked(tmp_path)
    monkeypatch.chdir(project.folder)
    set_up(project, "fabricating", limit=1, structured=True)
    project.capture = capsys
    assert "dialogue@cases-fabricating" in project.repro(figures=True)[0]
    assert "with structured replies" in (project.folder / "reports/out/report.md").read_text()
    assert (project.folder / "reports/out/figures/dialogue-fingerprint-cases-fabricating.svg").is_file()

    item = project.table("runs/dialogue/cases/fabricating/dialogue/scripts")["item_id"][0]
    found = project.json("audit", "dialogue/fabricating/cases/delay/n4_effect", "--item", item)
    assert (found["matches"], found["replies"]) == (True, {"keys": 14, "missing": 0})
    status, text = project.medrepro("audit", "dialogue/fabricating/cases/o1c1d1/n5", "--item", item)
    assert (status, json.dumps(INVENTED) in text, '"unsupported"' in text) == (0, True, True)
    assert project.medrepro("verify")[0] == 0
    assert replayed(packed(tmp_path / "study.zip"), tmp_path / "again") is None
