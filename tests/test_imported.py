"""Replies from files, a user's printed figures, and the walk from those to our accuracy."""

import functools
import hashlib
import json
import subprocess
import tarfile
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

import openpyxl
import pytest
from ruamel.yaml import YAML

from medrepro.errors import MedreproError
from tests.packs import members, packed, replayed
from tests.study import ROOT
from tests.test_qa import OPTIONS, write_table

SHARED = ROOT.parent / "shared/data"
TRUTHS = "AABBCCAA"
# Right, lucky if unreadable is A, wrong, right, right but misread by the authors, wrong, right, and item 7 is missing.
REPLIES = ["A", "I cannot tell.", "C", "B", "cat", "A", "A"]
AUTHORS = {"reader": {"patterns": ["^([A-C])$"]}, "unreadable": "A"}
ACCURACY = "qa/old/ward/baseline/accuracy"


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def ward(study):
    write_table(study, [(n, OPTIONS, truth, "", "") for n, truth in enumerate(TRUTHS)])
    study.runs = study.folder.parent / "runs"
    study.runs.mkdir()
    (study.runs / "old.jsonl").write_text(lines({"id": n, "text": text} for n, text in enumerate(REPLIES)))
    study.old = {"engine": "file", "id": "gpt-old", "replies": {"ward": "../runs/old.jsonl"}}
    study.params["models"]["old"], study.params["qa"]["models"], study.params["max_failed"] = study.old, ["old"], 0.2
    study.score = lambda condition, metric: study.number(condition, metric, "old", "ward")
    return study


def published(study, *rows):
    (study.folder.parent / "printed.csv").write_text("id;value;source\n" + "".join(f"{r};Table 2\n" for r in rows))
    study.params["compare"] = {"published": ["../printed.csv"]}


def verdicts(study):
    return study.table("comparison").filter(protocol="own").to_dicts()


def test_the_walk_accounts_for_each_choice_and_the_report_says_imported(ward):
    ward.params["qa"]["as_published"] = AUTHORS
    published(ward, f"{ACCURACY}_as_published;50,0")
    ward.run()
    theirs, ours = ward.score("baseline", "accuracy_as_published"), ward.score("baseline", "accuracy")
    assert (theirs["value"], theirs["n"], ours["value"], ours["n"], ours["n_failed"]) == (4 / 8, 8, 4 / 7, 7, 1)
    steps = {"unreadable": (-1 / 8, ["1"]), "denominator": (3 / 7 - 3 / 8, ["7"]), "reader": (1 / 7, ["4"])}
    evidence = ward.table("runs/qa/ward/old/qa/evidence")
    for choice, (change, items) in steps.items():
        assert ward.score(f"walk-{choice}", "change")["value"] == pytest.approx(change)
        assert list(evidence.filter(condition=f"walk-{choice}", metric="moved", value=1)["item_id"]) == items
    assert not ward.calls
    assert not {"shuffled", "no-image"} & set(evidence["condition"])
    assert [row["verdict"] for row in verdicts(ward)] == ["reproduced"]
    html, markdown = ward.report()
    sha256 = hashlib.sha256((ward.runs / "old.jsonl").read_bytes()).hexdigest()
    assert f"imported from files with the SHA-256 {sha256}" in html
    assert "−12.50 1 item" in markdown
    assert not any(word in markdown for word in ("greedily", "temperature", "prompt of our own"))


@pytest.mark.parametrize(
    ("scoring", "value"),
    [
        ({"missing": "A"}, 5 / 8),
        ({"denominator": "replied"}, 4 / 7),
        ({"denominator": "readable"}, 4 / 6),
        ({"reader": {"after": "c", "patterns": ["(at)", "^([A-C])$"]}}, 3 / 8),
    ],
)
def test_the_authors_choices_and_changes_that_add_up_to_ours(ward, scoring, value):
    ward.params["qa"]["as_published"] = scoring
    ward.run()
    assert ward.score("baseline", "accuracy_as_published")["value"] == pytest.approx(value)
    assert value + ward.table("metrics").filter(metric="change")["value"].sum() == pytest.approx(4 / 7)


def test_verdicts_on_a_users_figures(ward):
    ward.old["missing"] = "wrong"
    published(ward, *(f"{ACCURACY};{value}" for value in ("50.00", "50.1", "62.5%", "0.5")), f"{ACCURACY}x;1")
    ward.run()
    assert [row["verdict"] for row in verdicts(ward)] == [
        "reproduced",
        "consistent",
        "consistent",
        "differs",
        "not run",
    ]
    assert "fraction" in verdicts(ward)[3]["reasons"][0]
    assert f"the nearest is {ACCURACY}" in ward.report()[1]
    ward.old["authors_own"] = True
    ward.run()
    assert [row["verdict"] for row in verdicts(ward)][:3] == ["reproduced", "differs", "differs"]
    assert "ours is short by 1 item" in verdicts(ward)[2]["reasons"]
    ward.params["qa"]["limit"] = 8  # a sample has sampling error
    ward.run()
    assert verdicts(ward)[1]["verdict"] == "consistent"


def test_a_live_model_is_never_reproduced(ward):
    ward.params["qa"]["models"], ward.script = ["small"], lambda _: "A"
    published(ward, "qa/small/ward/baseline/accuracy;50.0")
    ward.run()
    assert [(row["ours"], row["verdict"]) for row in verdicts(ward)] == [(50, "consistent")]


@pytest.mark.parametrize(("row", "message"), [("accuracy;50", "row 2: id"), (f"{ACCURACY};1,234", "row 2: value")])
def test_a_bad_figure_is_refused_before_any_work(ward, row, message):
    published(ward, row)
    with pytest.raises(MedreproError, match=rf"compare\.published: .*printed\.csv, {message}"):
        ward.check()


def harness(folder):
    rows = ({"doc_id": n, "doc": {"id": f"00{n}"}, "resps": [[text]]} for n, text in enumerate(REPLIES))
    (folder / "samples.jsonl").write_text(lines(rows))
    return "samples.jsonl", {"id": "doc.id", "text": "resps"}


def workbook(folder):
    book, rows = openpyxl.Workbook(), enumerate([*REPLIES, "Failed to obtain answer via API. "])
    for row in [("index", "answer", "prediction"), *((n, "A", text) for n, text in rows)]:
        book.active.append(row)
    book.save(folder / "old_ward.xlsx")
    return "old_ward.xlsx", {"id": "index", "text": "prediction"}


def file_per_item(folder):
    for n, value in enumerate([REPLIES[0], {"text": REPLIES[1]}, *([text] for text in REPLIES[2:]), []]):
        (folder / f"test_{n}.json").write_text(json.dumps(value))
    return "test_{id}.json", None


@pytest.mark.parametrize("write", [harness, workbook, file_per_item])
def test_other_tools_files_give_the_same_number_and_replay_without_them(ward, write, tmp_path):
    name, ward.old["columns"] = write(ward.runs)
    ward.old["replies"] = {"ward": str(ward.runs / name)}
    published(ward, f"{ACCURACY};57.1")
    ward.run()
    assert [ward.score("baseline", "accuracy")[column] for column in ("value", "n_failed")] == [4 / 7, 1]
    file = packed(tmp_path / "study.zip")
    assert not any(str(tmp_path).encode() in content for content in members(file).values())
    ward.runs.rename(tmp_path / "gone")
    (tmp_path / "printed.csv").unlink()
    assert replayed(file, tmp_path / "again") is None
    assert (tmp_path / "again/artifacts/comparison.parquet").read_bytes() == Path(
        "artifacts/comparison.parquet"
    ).read_bytes()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 0, "text": "A"}, {"id": "00", "text": "B"}], r"more than once.*\n  0 \(row 1, row 2\)"),
        ([{"id": 9, "text": "A"}], r"not among those of ward.*\n  9 \(row 1\)"),
        ([{"id": 0, "text": None}], r"no reply for 8 of the 8.*\n  0: row 1 holds no reply\n  1: its id is not there"),
        ([{"id": 0, "output": "A"}], r"no column 'text'.*columns\.text"),
        ([{"id": 0, "text": [["-1.2", "False"], ["-3.4", "False"]]}], "row 1: 'text' holds several values"),
    ],
)
def test_a_bad_table_of_replies_is_named(ward, rows, message):
    (ward.runs / "old.jsonl").write_text(lines(rows))
    with pytest.raises(MedreproError, match=message):
        ward.run()


@pytest.mark.parametrize(
    ("block", "change", "message"),
    [
        ("traps", {"models": ["old"], "datasets": ["ward"]}, "traps: 'old' has `engine: file`"),
        ("qa", {"judge": "old"}, "qa: 'old' has `engine: file`"),
        ("factcheck", {"models": ["old"]}, r"factcheck\.strategies: 'old'"),
        ("models", {"old": {"engine": "file", "id": "x", "replies": {"wart": "x"}}}, "names no file for ward"),
        ("models", {"old": {"engine": "file", "id": "x", "replies": {"ward": "x"}}}, "there is no file at"),
        ("models", {"old": {"engine": "file", "id": "x", "replies": {"ward": "{id}/x"}}}, "the file's own name"),
    ],
)
def test_what_the_files_cannot_give_is_refused_before_any_work(ward, block, change, message):
    ward.params[block] |= change
    with pytest.raises(MedreproError, match=message):
        ward.check()


def test_replies_to_credentialed_rows_stay_out_of_git_logs_and_packs(ward, capsys, tmp_path):
    ward.params["row_remote"] = "private"
    ward.params["datasets"]["ward"] |= {"access": "credentialed", "accept": "unstated", "redistributable": False}
    ward.run()
    assert "7: its id" not in capsys.readouterr().err
    assert "I cannot tell" not in ward.report()[0]
    assert not [name for name in members(packed(tmp_path / "study.zip")) if "imported" in name or "old.jsonl" in name]
    (ward.runs / "old.jsonl").rename("old.jsonl")
    ward.old["replies"] = {"ward": "old.jsonl"}
    subprocess.run(["git", "init", "-q"], check=True)
    with pytest.raises(MedreproError, match=r"replies\.ward: old\.jsonl holds credentialed rows"):
        ward.check()


def test_a_missing_folder_is_downloaded_once_and_only_in_part(ward, tmp_path, monkeypatch):
    monkeypatch.setenv("MEDREPRO_CACHE", str(tmp_path / "cache"))
    with ZipFile(tmp_path / "repo.zip", "w") as archive:
        archive.write(ward.runs / "old.jsonl", "repo-abc/out/old.jsonl")
        archive.writestr("repo-abc/run.py", "")
    ward.old["replies"] = {"ward": "../repo/out/old.jsonl"}
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        ward.params["downloads"] = {
            "../repo": {"url": f"http://127.0.0.1:{server.server_port}/repo.zip", "only": ["out"]}
        }
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        with pytest.raises(MedreproError, match="put a copy of that repository at"):
            ward.check()
        monkeypatch.delenv("HF_HUB_OFFLINE")
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        ward.check()
        server.shutdown()
    ward.run()
    assert [path.name for path in (tmp_path / "repo").iterdir()] == ["out"]
    assert ward.score("baseline", "accuracy")["value"] == 4 / 7


@pytest.mark.skipif(not (SHARED / "mediqa-corr").is_dir(), reason="the MEDIQA-CORR run is not beside the checkout")
def test_a_mediqa_corr_run_gives_the_official_scorers_accuracies(study):
    study.params["datasets"] = {"medec": {"source": "medec-ms", "path": str(SHARED / "medec-ms")}}
    replies = {"medec": str(SHARED / "mediqa-corr/baseline-run-1.txt")}
    study.params["models"]["small"] = {"engine": "file", "id": "baseline", "replies": replies}
    study.only("factcheck", datasets=["medec"], split="validation", strategies=["zero_shot"])
    study.run()
    assert study.value("zero_shot", "flag_accuracy", dataset="medec") == pytest.approx(0.4895470383275261)
    assert study.value("zero_shot", "sentence_accuracy", dataset="medec") == pytest.approx(0.30662020905923343)
    markdown = study.report()[1]
    assert "Flag accuracy" in markdown
    assert not any(word in markdown for word in ("greedily", "tokens of reasoning", "steps of our own"))


@pytest.mark.skipif(not (SHARED / "mirage").is_dir(), reason="MIRAGE is not beside the checkout")
def test_the_mirage_study_on_its_real_files(study):
    """All four sources are read. Of the runs, only the two on MedQA without retrieval are scored."""
    with tarfile.open(SHARED / "mirage/mirage.tar.xz", "r|xz") as archive:
        wanted = (member for member in archive if "rawdata/" in member.name or "medqa/cot/" in member.name)
        archive.extractall(study.folder.parent / "MIRAGE", wanted, filter="data")
    study.params = YAML(typ="safe").load(ROOT / "studies/mirage.yaml")
    study.params["qa"] |= {"models": ["gpt-4-cot", "gpt-3.5-cot"], "datasets": ["medqa"]}
    study.run()
    sizes = {name: len(study.table(f"data/{name}/items")) for name in study.params["datasets"]}
    assert sizes == {"mmlu": 1089, "medqa": 1273, "medmcqa": 4183, "pubmedqa": 500}
    rows = study.table("comparison").filter(protocol="qa").drop_nulls("ours")
    assert [(row["published"], round(row["ours"], 2), row["verdict"]) for row in rows.to_dicts()] == [
        ("83.97", 83.97, "reproduced"),
        ("65.04", 64.89, "differs"),
    ]
