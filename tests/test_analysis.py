"""Contrasts, variants, repeats, slices and item listings, on scripted models and values worked out by hand."""

import csv
import io
import json
import re
import shutil
import statistics
import subprocess
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest
from ruamel.yaml import YAML

import medrepro
from medrepro.cli.run import prepare
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.items import evidence_of, item_table
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from reports.formats.narrow import blocks
from reports.page import Cell, Grid
from schemas.results import ScoreSettings
from stages.score import Name
from tests.locked import Locked
from tests.packs import replayed
from tests.scripted import ScriptedEngine, number_of, plausible, text_of
from tests.shortcuts import few_draws
from tests.study import ROOT, entry, release_rows, write_release

# Of 32 items, both get 1 to 18 right, only `big` 19 to 27, and only `small` 28. The first 20 are of the liver.
RIGHT = {"big": {*range(1, 28)}, "small": {*range(1, 19), 28}}
GAIN = "qa/gain/ward/baseline/accuracy"


def set_up(study, organs=None, **more):
    folder = study.folder.parent / "ward"
    folder.mkdir(exist_ok=True)
    organs = organs or ["Liver"] * 19 + [" liver"] + ["=Left lung"] * 11 + [""]
    rows = [(n, f"Is finding {n} present?", "yes", organ) for n, organ in enumerate(organs, start=1)]
    with (folder / "q.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "question", "answer", "ORGAN"), *rows])
    table = {"source": "table", "path": str(folder / "q.csv"), "redistributable": True, "slices": ["Organ"]}
    study.params |= {"datasets": {"ward": table}, "qa": {}, "contrasts": {"gain": {"a": "big", "b": "small"}}} | more
    study.only("qa", datasets=["ward"], models=["small", "big"])


def engines(study, fails=()):
    def load(model):
        def reply(call):
            study.calls.append(call)
            item = number_of(call.request)
            if (model.name, item) in fails:
                return RuntimeError("down")
            return "yes" if item in RIGHT[model.id.removeprefix("example/")] else "=no"

        return ScriptedEngine(reply)

    return load


@pytest.fixture
def ward(study, monkeypatch):
    set_up(study)
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", engines(study))
    return study


def numbers():
    return {row["id"]: row for row in pl.read_parquet("artifacts/metrics.parquet").to_dicts()}


def forecast():
    params = read_params(Path("params.yaml"))
    return dry_run(params, stage_settings(params, resolved_models(params, offline=True)), []).workloads


def test_a_contrast_is_paired_and_corrected_within_its_family(ward):
    ward.params["contrasts"]["back"] = {"a": "small", "b": "big"}
    ward.run()
    found = numbers()
    assert (found[GAIN]["value"], found[GAIN]["n"], found[GAIN]["ci_low"] > 0) == (0.25, 32, True)
    assert found[f"{GAIN}_p"]["value"] == pytest.approx(2 * 11 / 1024)
    assert found[f"{GAIN}_p_holm"]["value"] == pytest.approx(4 * 11 / 1024)
    assert found["qa/back/ward/baseline/accuracy"]["value"] == -0.25
    assert found[f"{GAIN}.Organ.Liver"]["value"] == pytest.approx(2 / 20)
    text = ward.report()[1]
    assert "The best is big, by its paired difference" in text
    assert re.search(r"big minus small is \+25.0 points .* p = 0.0430 .* for 2 tests. So it is higher for big", text)
    assert Path("reports/out/figures/contrast-gain-qa-1.pdf").exists()


def test_an_item_that_failed_for_one_model_is_left_out_for_both(ward, monkeypatch):
    fails = [("small", item) for item in range(19, 25)]
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", engines(ward, fails))
    ward.params["max_failed"] = 0.5
    ward.run()
    found = numbers()
    assert [found[GAIN][column] for column in ("value", "n", "n_failed")] == [pytest.approx(2 / 26), 26, 6]
    assert found[f"{GAIN}_p"]["value"] == pytest.approx(10 / 16)
    high = f"{100 * found[GAIN]['ci_high']:.1f}"
    assert f"No difference is shown, and one of up to {high} points could have been missed" in ward.report()[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"contrasts": {"gain": {"a": "bigg", "b": "small"}}}, "did you mean 'big'"),
        ({"contrasts": {"gain": {"a": "big", "b": "big"}}}, "are the same model"),
        ({"contrasts": {"gain": {"a": "big", "b": "examiner"}}}, "no protocol tests both"),
        ({"contrasts": {"Big": {"a": "big", "b": "small"}}}, "is a model's name"),
        ({"models": {"terse": {"like": "smal"}}}, "did you mean 'small'"),
        ({"models": {"terse": {"like": "small", "dtype": "float16"}}}, "only prompts and decoding, not dtype"),
        ({"models": {"terse": {"like": "small", "prompts": "../elsewhere"}}}, "directly under the study's prompts/"),
        ({"models": {"terse": {"like": "small", "prompts": "prompts/terse"}}}, "holds no prompt for a tested model"),
        (
            {"models": {"terse": {"like": "small", "decoding": {"top_p": 0.5}}}, "qa": {"judge": "terse"}},
            "only be tested",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(ward, change, message):
    for key, value in change.items():
        ward.params[key] |= value
    with pytest.raises(MedreproError, match=message):
        ward.check()


def test_slices_join_spellings_and_leave_out_empty_cells(ward):
    ward.run()
    found = {
        name.rpartition("/")[2]: (row["value"], row["n"])
        for name, row in numbers().items()
        if name.startswith("qa/small/ward/baseline/accuracy.")
    }
    assert found == {"accuracy.Organ.Liver": (0.9, 20), "accuracy.Organ.+3DLeft+20lung": (1 / 11, 11)}
    text = ward.report()[1]
    assert "1 of 32 items have no value under Organ" in text
    assert "Question answering on ward: Accuracy by Organ." in text
    assert re.search(r"\| =Left lung \| 9.1 .* n=11 \| 63.6 ", text)


@pytest.mark.parametrize(
    ("organs", "slices", "message"),
    [
        (list(map(str, range(51))), ["Organ"], "Organ has 51 values"),
        (["liver", "x" * 61], ["Organ"], "row 3: its Organ has over 60 characters"),
        (["", ""], ["Organ"], "no row of q.csv has a value"),
        (["liver"], ["Sex"], "has no column 'Sex'"),
        (["liver"], ["Question"], "is the question, which the shared report may not name"),
        (["liver"], ["ID"], "is the id"),
        (["liver"], ["organ", "Organ"], "names a column twice"),
    ],
)
def test_a_column_that_cannot_be_sliced_by(study, organs, slices, message):
    set_up(study, organs)
    study.params["datasets"]["ward"]["slices"] = slices
    with pytest.raises(MedreproError, match=message):
        study.ingest()


def test_the_slices_of_vqa_rad(study, real_vqa_rad):
    study.params["datasets"]["rad"] |= {
        "path": str(real_vqa_rad),
        "limit": 6,
        "slices": ["organ", "answer_type", "kind"],
    }
    study.ingest()
    rows = {f"qid-{row['qid']:0>4}": row for row in json.loads(next(real_vqa_rad.glob("*.json")).read_text())}
    organs = study.table("data/rad/slices").filter(column="organ")
    assert len(organs) == 12
    assert all(rows[item_id]["image_organ"].lower() == value for item_id, _, value in organs.iter_rows())
    study.params["datasets"]["rad"]["slices"] = ["orgn"]
    with pytest.raises(MedreproError, match="did you mean 'organ'"):
        study.check()


def test_a_variant_has_its_own_prompts_and_decoding_on_the_same_references(study):
    study.run()
    before, prompt = numbers(), Path("prompts/terse/stagewise/writing/system.j2")
    prompt.parent.mkdir(parents=True)
    prompt.write_text("Be terse.")
    study.params["models"]["terse"] = {"like": "big", "prompts": "prompts/terse", "decoding": {"temperature": 0.2}}
    study.stagewise["models"].append("terse")
    study.save()
    needed = sum(work.needed for work in forecast() if work.model == "terse")
    study.run()
    asked = [call.request for call in study.calls if call.request.role != "judge"]
    assert {request.role for request in asked} == {"baseline", "rep-v", "rep-k", "rep-vk"}
    assert {(text_of(r).partition("\n")[0], r.decoding.temperature, r.decoding.top_p) for r in asked} == {
        ("Be terse.", 0.2, 0.9)
    }
    assert len(asked) == needed == 40
    assert not any("Be terse." in text_of(request) for request in study.requests("judge"))
    assert all(numbers()[name] == row for name, row in before.items())
    assert "asked with the prompts in prompts/terse and temperature 0.2 in every call" in study.report()[1]


def test_repeats_draw_only_the_tested_models_sampled_replies_again(study):
    study.params["models"]["greedy"] = {"like": "small", "decoding": {"temperature": 0}}
    study.stagewise["models"].append("greedy")
    study.params["contrasts"] = {"gain": {"a": "small", "b": "greedy"}}
    study.run()
    once = numbers()
    study.params["repeats"] = 3
    study.save()
    assert {w.stage: w.needed for w in forecast() if w.needed and w.model != "examiner"} == {
        "trace@rad-small": 20,
        "intervene@rad-small": 60,
    }
    study.run()
    asked = [call.request for call in study.calls if call.request.role != "judge"]
    assert (len(asked), {(r.repeat, r.decoding.temperature) for r in asked}) == (80, {(2, 0.7), (3, 0.7)})

    runs = [
        study.table(f"runs/stagewise/rad/small/trace/{folder}traces").sort("item_id")["answer"] == "yes"
        for folder in ("", "repeat-2/", "repeat-3/")
    ]
    name, found, means = "stagewise/small/rad/baseline/accuracy", numbers(), [run.mean() for run in runs]
    assert (once[name]["value"], len(set(means)) > 1) == (means[0], True)
    assert (found[name]["value"], found[name]["n"]) == (pytest.approx(statistics.mean(means)), 10)
    assert found[f"{name}_repeat_sd"]["value"] == pytest.approx(statistics.stdev(means))
    shares = [sum(item) / 3 for item in zip(*runs, strict=True)]
    assert found[f"{name}_repeat_se"]["value"] == pytest.approx(sum(p * (1 - p) * 3 / 2 for p in shares) ** 0.5 / 10)
    never = "stagewise/small/rad/rep-k/h_v"  # 0 in every run, on the same 10 items
    assert found[never]["ci_high"] == pytest.approx(once[never]["ci_high"], abs=0.005)
    greedy = "stagewise/greedy/rad/baseline/accuracy"
    assert (found[greedy], f"{greedy}_repeat_sd" in found) == (once[greedy], False)
    gain = found["stagewise/gain/rad/baseline/accuracy"]["value"]
    assert gain == pytest.approx(found[name]["value"] - found[greedy]["value"])
    deltas = [found[f"stagewise/{model}/rad/rep-v/delta_accuracy"]["value"] for model in ("small", "greedy", "average")]
    assert deltas[2] == pytest.approx((deltas[0] + deltas[1]) / 2)
    assert "These ran once, as their replies are greedy or imported: greedy in stagewise." in study.report()[1]


def test_the_kind_of_question_is_a_control_for_detectors(study):
    """Of 4 yes/no answers 1 is wrong, and of 4 open ones 3. So 9 of 16 pairs are in order, and 6 are ties."""
    write_release(study.source, [row | {"answer": "liver"} if row["qid"] > 4 else row for row in release_rows(8)])
    study.only("detection", judge="examiner", detectors=["avgprob"])

    def script(call):
        if call.request.role == "judge":
            return plausible(call)
        item = number_of(call.request)
        text = ("no" if item == 1 else "yes") if item <= 4 else "liver" if item == 5 else "lung"
        return {"text": text, "logprobs": [-item / 10]}

    study.script = script
    study.run()
    assert study.value("question-kind", "auc") == 12 / 16
    assert [study.value("avgprob", f"auc.kind.{kind}") for kind in ("yes_no", "open")] == [0, 1]
    assert "AUC among the open questions" in study.report()[1]


def test_every_protocol_has_repeats_contrasts_and_items(study):
    """The contrast is of a model with a copy of itself, which gets the same replies in each repeat."""
    tour = YAML(typ="safe").load(ROOT / "studies/tour.yaml")
    study.params |= {"datasets": tour["datasets"], "repeats": 2, "contrasts": {"none": {"a": "copy", "b": "small"}}}
    study.params["models"]["copy"] = {"like": "small", "decoding": {"max_tokens": 99}}
    protocols = ("detection", "traps", "factcheck", "dialogue", "agents")
    study.stagewise.update(models=[], datasets=[])
    study.params |= {name: tour[name] | {"models": ["small", "copy"], "limit": 2} for name in protocols}
    study.params["detection"] |= {"judge": "examiner", "nli": None, "detectors": ["avgprob"], "limit": 6}

    def script(call):
        if call.request.role == "judge":
            return plausible(call)
        draw = len(text_of(call.request)) + call.request.sample + (call.request.repeat or 0)
        return {"text": ["yes", "no", "A"][draw % 3], "logprobs": [-(draw % 7) / 5]}

    study.script = script
    study.run()
    found, settings = numbers(), ScoreSettings.read(paths.CONFIG / "score.json")
    for protocol in protocols:
        contrasts = [name for name in found if name.startswith(f"{protocol}/none/") and f"{name}_p" in found]
        contrasts = [name for name in contrasts if found[name]["value"] is not None]
        assert {found[name]["value"] for name in contrasts} == {0}
        for name in {name.split("/")[3]: name for name in contrasts if "/average/" not in name}.values():
            items = item_table(evidence_of(Name(*name.split("/")), found, settings))
            assert (set(items["model"]), items["question"].is_in(["", None]).any()) == ({"small", "copy"}, False), name


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study under DVC with a contrast and slices in qa, and repeats in the stage-wise diagnosis."""
    project = Locked(tmp_path_factory.mktemp("analysis"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        few_draws(patch)
        rad, stagewise, by_name = project.params["datasets"], dict(project.stagewise), engines(project)
        set_up(project, repeats=2)
        project.params["datasets"] |= rad
        project.params["models"]["tested"] = entry("tested")
        project.stagewise |= stagewise | {"models": ["tested"], "reference": "examiner"}
        project.load_engine = lambda model: by_name(model) if model.name in RIGHT else ScriptedEngine(plausible)
        project.save()
        prepare()
        project.repro()
        yield project


@pytest.fixture
def project(finished, capsys):
    finished.capture = capsys
    return finished


@pytest.mark.parametrize(
    "name",
    [
        *(GAIN, f"{GAIN}_p", f"{GAIN}_p_holm", f"{GAIN}.Organ.Liver", "profile/gain/average/medical_qa/score"),
        *(f"stagewise/tested/rad/baseline/accuracy{end}" for end in ("", "_repeat_sd", "_repeat_se")),
    ],
)
def test_audit_recomputes_it(project, name):
    found = project.json("audit", name)
    assert (found["matches"], found["replies"]["missing"], found["moved_on"], len(found["evidence"]) > 1) == (
        True,
        0,
        [],
        True,
    )
    assert project.medrepro("audit", name)[0] == 0


def test_the_wrong_answers_are_listed_without_a_join(project):
    name = "qa/small/ward/baseline/accuracy"
    rows = list(csv.DictReader(io.StringIO(project.medrepro("items", name, "--wrong", "--csv")[1])))
    assert {int(row["item_id"]) for row in rows} == {*range(1, 33)} - RIGHT["small"]
    first = rows[0]
    assert [first[column] for column in ("question", "truth", "reply", "verdict")] == [
        *("Is finding 19 present?", "yes", "'=no", "wrong")
    ]
    assert "  Reply     =no\n  Verdict   wrong (value 0)" in project.medrepro("items", name)[1]

    study = medrepro.load(project.folder)
    assert study.numbers.filter(id=name)["value"].item() == study.items(name)["value"].mean() == 19 / 32
    assert study.items(GAIN, wrong=True)["model"].value_counts(sort=True).rows() == [("small", 13), ("big", 5)]
    rate = "stagewise/tested/rad/rep-k/h_v"  # a high value is the fault here, and no stage is hallucinated
    assert (len(study.items(rate, wrong=True)), set(study.items(rate)["repeat"])) == (0, {1, 2})
    assert all(truth.startswith("sound visual text") for truth in study.items(rate)["truth"])
    assert all('"hallucinated": 0' in reply for reply in study.items(rate)["judge_reply"])
    with pytest.raises(MedreproError, match=f"The nearest is {name}"):
        study.items(name + "x")


def test_credentialed_items_are_listed_only_on_request(project, monkeypatch):
    monkeypatch.setattr("medrepro.provenance.loading.credentialed", lambda _params: ["ward"])
    with pytest.raises(MedreproError, match="may quote ward, which is credentialed"):
        project.medrepro("items", GAIN)
    assert "Is finding 19 present?" in project.medrepro("items", GAIN, "--private")[1]
    assert project.medrepro("items", "stagewise/tested/rad/baseline/accuracy")[0] == 0


def test_items_of_a_study_that_has_moved_on_are_refused(project):
    project.params["seed"] += 1
    try:
        with pytest.raises(MedreproError, match="has moved on"):
            project.medrepro("items", GAIN)
    finally:
        project.params["seed"] -= 1
        project.save()


def test_a_pack_holds_the_report_and_an_ro_crate_and_replays(project, tmp_path):
    assert project.medrepro("verify")[0] == project.medrepro("pack", str(tmp_path / "a.zip"))[0] == 0
    with ZipFile(tmp_path / "a.zip") as pack:
        assert pack.read("report/index.html") == Path("reports/out/index.html").read_bytes()
        graph = {each["@id"]: each for each in json.loads(pack.read("ro-crate-metadata.json"))["@graph"]}
        assert graph["./"].keys() >= {"name", "description", "datePublished", "license"}
        assert all(any(name.startswith(part["@id"]) for name in pack.namelist()) for part in graph["./"]["hasPart"])
    assert replayed(tmp_path / "a.zip", tmp_path / "out") is None


def test_the_methods_and_the_checklist(project):
    methods, entries = (Path("reports/out", name).read_text() for name in ("methods.tex", "references.bib"))
    assert re.search(r"medrepro \d+\.\d+", methods)
    assert "The items scored per model were 32 on ward" in methods
    assert (
        re.findall(r"\\cite\{(.*?)\}", methods)
        == re.findall(r"@\w+\{(.*),", entries)
        == ["medrepro", "clinhallu", "vqa-rad"]
    )
    rows = {
        row[1].strip(): row
        for line in Path("reports/out/tripod-llm.md").read_text().splitlines()
        if len(row := line.split("|")) == 6
    }
    assert len(rows) == 2 + 49
    assert ("9 source rows, 1 rejected" in rows["5e"][3], rows["5e"][4].strip()) == (True, "Filled in")
    assert [cell.strip() for cell in rows["13"][3:5]] == ["", "For the authors to fill in"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("options", ["", "[twocolumn]"])
def test_every_table_fits_the_line(project, tmp_path, options):
    shutil.copytree("reports/out/tables", tmp_path / "tables")
    body = "\n\n".join(rf"\input{{tables/{file.name}}}" for file in sorted(tmp_path.glob("tables/*.tex")))
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{options}{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a"], cwd=tmp_path, capture_output=True, text=True)
    assert (log.returncode, re.findall(r"Overfull \\hbox.*", log.stdout)) == (0, [])
    assert subprocess.check_output(["pdftotext", "a.pdf", "-"], cwd=tmp_path, text=True).count("+25.0") == 1


def test_a_block_that_is_taller_than_a_page_is_split_and_loses_no_row():
    """A row has two lines and the header one, so 23 rows fill the 48 lines of a page."""
    rows = [[Cell(f"model {n}"), Cell("1.0", detail="n=9")] for n in range(30)]
    found = blocks(Grid(name="tall", caption="", header=["Model", "Value"], rows=rows), 220)
    assert [len(block.rows) for block in found] == [23, 7]
    assert [row[0].text for block in found for row in block.rows] == [row[0].text for row in rows]
