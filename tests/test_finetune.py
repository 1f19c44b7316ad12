"""Adapters in a study. But for the last test, a stand-in takes the trainer's place; test_tuning.py tests that."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from medrepro.provenance.stale import stale_stages
from medrepro.study.dry_run import dry_run
from medrepro.study.faults import study_faults
from medrepro.study.protocols import parse_params
from medrepro.study.settings import resolved_models, stage_settings
from reports.page import Chapter
from stages import render
from tests.locked import Locked, dvc
from tests.packs import members, packed, replayed, write_ward
from tests.scripted import judge, number_of, plausible, text_of, trace
from tests.shortcuts import few_draws
from tests.study import entry, release_rows, write_release
from tests.test_compare import accuracy, shipped, verdict

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1"}
V, K, R = (f"sound {stage} text" for stage in ("visual", "knowledge", "reasoning"))


def with_adapter(study):
    """Questions 1 to 4 are tested. Of the others, 5 is on 1's image, 6 on 2's, and 8 repeats 3."""
    rows = [row | {"phrase_type": "freeform"} if row["qid"] > 4 else row for row in release_rows(8)]
    rows[4]["image_name"], rows[5]["image_name"] = rows[0]["image_name"], rows[1]["image_name"]
    rows[7] |= {"image_name": rows[2]["image_name"], "question": "is finding 3 present"}
    write_release(study.source, rows)
    study.params["finetune"] = {"tuned": {"base": "small", "dataset": "rad"}}
    study.adapter = study.params["finetune"]["tuned"]
    study.stagewise["models"].append("tuned")
    study.script = script


def script(call):
    """The reference is wrong on question 6."""
    if call.request.role == "reference":
        return trace("no" if number_of(call.request) == 6 else "yes")
    return plausible(call)


@pytest.fixture
def tuned(study, monkeypatch):
    def train(recipe, _, out):
        study.recipe = recipe
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            write_text(out / name, recipe.digest())
        return SimpleNamespace(steps=[{"step": 1, "loss": 2.5}, {"step": 2, "loss": 1.25}], runtimes=[])

    with_adapter(study)
    monkeypatch.setattr("medrepro.tuning.training.train", train)
    return study


def taught(study):
    from stages.stagewise.tuning import filter, finetune, reference

    study.ingest()
    for stage in (reference, filter, finetune):
        stage.run("rad", "tuned")
    return study.recipe.examples["qid-0005"]


def faults(study):
    return "\n".join(study_faults(parse_params(study.params)))


def needed(study):
    params = parse_params(study.params)
    forecast = dry_run(params, stage_settings(params, resolved_models(params)), ["rad"])
    workloads, blockers = forecast.workloads, forecast.blockers
    assert not blockers
    return {work.stage: work.needed for work in workloads if work.needed}


def test_an_adapter_learns_from_correct_untested_traces_and_is_reported_beside_its_base(tuned, monkeypatch):
    tuned.run()
    assert sorted(tuned.recipe.examples) == ["qid-0005", "qid-0007"]
    kept = tuned.table("metrics").filter(id="finetune/tuned/rad/funnel/kept").row(0, named=True)
    assert (kept["value"], kept["n"]) == (pytest.approx(2 / 3), 3)
    assert [tuned.value("training", metric, model="tuned") for metric in ("seen_image", "seen_question")] == [1 / 4, 0]
    own, base = (tuned.table(f"runs/stagewise/rad/{model}/trace/replies") for model in ("tuned", "small"))
    assert own["request"].equals(base["request"])
    assert set(own["key"]).isdisjoint(base["key"])

    monkeypatch.setattr("reports.figures._UNDATED", {"svg": {}})
    render.run()
    table = (paths.REPORT / "tables/stagewise-ablation-rad-small.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [line.split(",")[:2] for line in table[1:]] == [["small", "Not tuned"], ["tuned", "VKR"]]
    text = (paths.REPORT / "report.md").read_text()
    assert "tuned was trained on an image of 1 of the 4 tested items of rad" in text
    assert "2.500" in text
    assert "1.250" in text


@pytest.mark.parametrize(
    ("variant", "reply"),
    [
        ("answer", "[Answer] yes"),
        ("v", f"[Visual Recognition]\n{V}\n\n[Answer] yes"),
        ("k", f"[Knowledge Recall]\n{K}\n\n[Answer] yes"),
        ("vk", f"[Visual Recognition]\n{V}\n\n[Knowledge Recall]\n{K}\n\n[Answer] yes"),
        ("vkr", f"[Visual Recognition]\n{V}\n\n[Knowledge Recall]\n{K}\n\n[Reasoning]\n{R}\n\n[Answer] yes"),
    ],
)
def test_a_variant_is_asked_for_just_what_it_is_taught(tuned, variant, reply):
    tuned.adapter["variant"] = variant
    (example,) = taught(tuned)
    assert example.reply == reply
    for marker in ("[Visual Recognition]", "[Knowledge Recall]", "[Reasoning]", "[Answer]"):
        assert text_of(example.request).count(marker) == 2 * (marker in reply)  # by the system and by the user
    as_tested = next(request for request in tuned.requests("reference") if number_of(request) == 5)
    assert (example.request.messages == as_tested.messages) == (variant == "vkr")


def test_sections_are_taught_under_the_prompts_that_ask_for_them(tuned):
    tuned.stagewise["trace_format_for"] = {"small": "sections", "big": "sections"}  # the adapter follows its base
    tuned.script = lambda call: (
        judge(call.request)
        if call.request.role == "judge"
        else " some three words"
        if call.request.continues
        else "yes"
    )
    examples = taught(tuned)
    asked = [request.messages for request in tuned.requests("reference") if number_of(request) == 5]
    assert [example.request.messages for example in examples] == asked
    assert [example.reply for example in examples] == [" some three words"] * 3 + ["yes"]


def test_imported_traces_are_taught_whole_and_only_from_the_training_split(tuned):
    cot = {"visual_recognition": {"text": "Two\nlines of text"}, "knowledge_recall": {"text": K}}
    cot["reasoning"] = {"text": R, "answer": "Yes, it is."}
    line = {"question": "Is finding 5 present?", "answer": "yes", "source_id": "qid-0005", "gold_cot": cot}
    gold = tuned.source.with_name("gold.jsonl")
    gold.write_text(json.dumps(line | {"gold_cot_meta": {"is_correct": True}}))
    tuned.adapter |= {"gold": "../gold.jsonl", "variant": "v"}
    tuned.stagewise["trace_format"] = "sections"
    assert [(one.request.continues, one.reply) for one in taught(tuned)] == [
        (False, "Two lines of text"),
        (False, "yes"),
    ]
    assert not tuned.calls
    gold.write_text(json.dumps(line))  # so the judge decides, and finds another answer
    with pytest.raises(MedreproError, match="nothing to train on"):
        taught(tuned)
    gold.write_text(json.dumps(line | {"source_id": "qid-0001"}))
    with pytest.raises(MedreproError, match="line 1: no train item of rad has the source_id qid-0001"):
        taught(tuned)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda s: s.adapter.update(split="test"), "trained on the test split of rad, which stagewise tests it on"),
        (
            lambda s: (
                s.params["datasets"].update(copy={"source": "vqa-rad"}),
                s.traps.update(models=["tuned"], datasets=["copy"], split="train"),
            ),
            "which traps tests it on (as copy)",
        ),
        (lambda s: s.stagewise.update(reference="tuned"), "only be tested, and this one is named for the role 'ref"),
        (lambda s: s.stagewise.update(judge="tuned"), "named for the role 'judge'"),
        (lambda s: s.only("detection", judge="tuned"), "named for the role 'label'"),
        (lambda s: s.params["models"].update(small=SERVED), "training needs transformers or vllm"),
        (lambda s: s.params["models"]["small"].update(quantization="int8"), "'small' has `quantization`"),
        (lambda s: s.adapter.update(dataset="red"), "finetune.tuned.dataset: unknown name 'red'"),
        (lambda s: s.adapter.update(base="tuned"), "finetune.tuned.base: unknown name 'tuned'"),
        (lambda s: s.params["models"].update(tuned=entry("small")), "'tuned' stands under `models` too"),
        (lambda s: s.stagewise.update(datasets=[], reference=None), "need a stagewise.reference"),
    ],
)
def test_refusals(tuned, change, fault):
    change(tuned)
    with pytest.raises(MedreproError) as error:
        tuned.check()
    assert fault in str(error.value)


def on_the_ward(study, **terms):
    """The adapter learns from another data set than it is tested on."""
    file = write_ward(study.source.with_name("ward"))
    study.params["datasets"]["ward"] = {"source": "table", "path": str(file), "licence": "ours", **terms}
    study.params["row_remote"] = "private"
    study.adapter |= {"dataset": "ward", "split": "test"}
    return file


def test_an_adapter_and_its_replies_leave_the_machine_only_as_its_training_data_may(tuned):
    on_the_ward(tuned, access="credentialed", accept="ours")
    assert not faults(tuned)
    tuned.params["models"]["small"] |= {"replicas": 1, "ray_address": "auto"}
    tuned.params["models"]["remote"] = dict(SERVED)
    tuned.detection |= {"models": ["tuned"], "datasets": ["rad"], "judge": "remote", "detectors": ["avgprob"]}
    assert "models.small: it runs on a server or cluster, and would be sent the adapter tuned" in faults(tuned)
    assert "models.remote: it runs on a server or cluster, and would be sent replies learnt from" in faults(tuned)
    for name in ("small", "remote"):
        tuned.params["models"][name]["approved_for"] = ["ward"]
    assert not faults(tuned)


def test_a_pack_guards_an_adapters_replies_as_its_training_data_and_replays_without_training(tuned, monkeypatch):
    ward, record = (
        on_the_ward(tuned, access="credentialed", accept="ours"),
        "runs/stagewise/rad/{}/trace/replies.parquet",
    )
    tuned.run()
    monkeypatch.setattr("medrepro.tuning.training.train", lambda *_: pytest.fail("a replay trained"))
    plain, sealed = packed(Path("../plain.zip")), packed(Path("../sealed.zip"), "--seal-credentialed")
    assert record.format("small") in members(plain)
    assert not [name for name in members(plain) if "tuned" in name]
    assert f"{record.format('tuned')}.sealed" in members(sealed)
    assert not [name for name in members(sealed) if "adapter" in name]
    assert replayed(sealed, "../whole", "--data", f"ward={ward}", "--accept", "ours") is None
    assert ("../whole" / paths.loss("ward", "tuned")).read_text() == paths.loss("ward", "tuned").read_text()
    why = replayed(plain, "../part")
    assert why.endswith("unchecked, as it holds no replies for ward, tuned.")
    assert "differently" not in why

    shelves = []
    monkeypatch.setattr("reports.part.Part.chapter", lambda *_: Chapter("", [], [], [], ""))  # slow
    monkeypatch.setattr(render, "write_html", lambda *parts: shelves.extend(parts[4].content["shelves"]))
    render.run()
    assert {shelf["model"] for shelf in shelves} == {"small"}


def test_an_adapters_replies_count_as_stored_only_while_its_recipe_stands(tuned):
    tuned.run()
    assert needed(tuned) == {}
    tuned.adapter["epochs"] = 1
    assert needed(tuned) == {"trace@rad-tuned": 4, "intervene@rad-tuned": 12, "judge@rad-tuned": 28}


@pytest.mark.parametrize(
    ("change", "expected", "reasons"),
    [
        ({}, "consistent", []),
        ({"rank": 16}, "not comparable", ["settings: finetune.vkr-vqa-rad.rank is 16, not 8"]),
        ({"limit": 100}, "not comparable", ["items: the adapter was not trained on the whole train split"]),
        ({"variant": "vk"}, "not run", ["this study has no such run"]),
        ({"dataset": "pathvqa"}, "not run", ["this study has no such run"]),
    ],
)
def test_the_papers_adapter_gets_a_verdict(change, expected, reasons):
    params, figure = shipped("clinhallu"), ("stagewise", "Qwen3.5-9B+LoRA-VKR", "vqa-rad", "acc")  # printed as 83.7
    params["finetune"]["vkr-vqa-rad"] |= change
    found = verdict(params, figure, [accuracy(0.83, model="vkr-vqa-rad"), accuracy(0.5)])
    assert (found["verdict"], found.get("reasons", [])) == (expected, reasons)


def test_dvc_trains_before_it_tests_and_the_audit_reaches_the_training(tmp_path, tiny, monkeypatch, capsys):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    few_draws(monkeypatch)
    monkeypatch.setattr(render, "run", lambda: write_text(paths.REPORT / "index.html", "slow, and tested above"))
    project = Locked(tmp_path)
    project.capture = capsys
    monkeypatch.chdir(project.folder)
    with_adapter(project)
    ward = on_the_ward(project)
    ward.write_text(ward.read_text().replace("w0,", "qid-0001,"))  # the id of a tested item too
    project.params["models"]["small"] = {"engine": "transformers", "id": tiny("idefics3").folder}
    project.adapter |= {"variant": "answer", "batch": 2, "epochs": 1}
    project.stagewise |= {"models": ["tuned"], "trace_format_for": {"tuned": "sections"}}
    project.traps |= {"models": ["big"], "datasets": ["rad"], "tasks": ["presence"]}

    ran, _ = project.repro("trace@rad-tuned")
    assert {"train-reference@tuned", "train-filter@tuned", "finetune@tuned"} < ran
    project.repro()
    found = project.json("audit", "stagewise/tuned/rad/baseline/accuracy")
    assert found["matches"]
    assert {"ingest@ward", "train-reference@tuned", "finetune@tuned"} < {stage["name"] for stage in found["stages"]}
    assert [data["name"] for data in found["datasets"]] == ["rad", "ward"]
    assert [model["stages"][0] for model in found["models"] if "adapter" in model["pins"]] == ["trace@rad-tuned"]
    item = project.json("audit", "stagewise/tuned/rad/baseline/accuracy", "--item", "qid-0001")["item"]
    assert {found["stage"] for found in item["rows"] + item["calls"]} == {
        *(f"{stage}@rad" for stage in ("ingest", "reference", "filter")),
        *(f"{stage}@rad-tuned" for stage in ("trace", "intervene", "judge")),
    }
    with dvc() as repo:
        plotted = repo.plots.show()["workspace"]["sources"]["data"][str(paths.loss("ward", "tuned"))]["data"]
    assert [row["step"] for row in plotted] == ["1", "2"]
    assert project.medrepro("verify")[0] == 0

    for made in (paths.CONFIG, paths.SOURCES, paths.STORE.parent, paths.adapter("big")):  # as in a clone
        shutil.rmtree(made)
    (paths.ADAPTERS / "_README").unlink()
    assert project.medrepro("verify")[0] == 0
    params = parse_params(project.params)
    assert list(stale_stages(params, stage_settings(params, resolved_models(params)))) == ["check"]
