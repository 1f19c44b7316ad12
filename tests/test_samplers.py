"""Detection with its greedy answers from one engine, and its samples from the same weights on another."""

import json
from collections import Counter
from pathlib import Path

import pytest

from medrepro.errors import MedreproError
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from tests.packs import packed, replayed
from tests.scripted import ScriptedEngine
from tests.study import entry
from tests.test_detection import detection as detection


@pytest.fixture
def engines(detection, monkeypatch):
    """A list of the engine and the request of each call."""
    seen = []

    def load(model):
        return ScriptedEngine(lambda call: seen.append((model.engine, call.request)) or detection.script(call))

    detection.params["models"]["fast"] = entry("small", engine="vllm", dtype="bfloat16")
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", load)
    monkeypatch.setattr("medrepro.engines.needs.find_spec", lambda _: True)
    return seen


def test_the_samples_move_to_the_sampler_and_the_report_says_so(detection, engines):
    detection.run()
    alone = detection.table("metrics")
    assert "sampler" not in (detection.folder / "artifacts/config/sample-small.json").read_text()
    detection.detection["samplers"] = {"small": "fast"}
    detection.save()
    params = read_params(Path("params.yaml"))
    forecast = dry_run(params, stage_settings(params, resolved_models(params)), ["rad"])
    assert [(work.model, work.stored, work.needed) for work in forecast.workloads[:2]] == [
        ("fast", 0, 32),
        ("small", 20, 0),
    ]

    engines.clear()
    detection.run()  # 8 tested items have 2 samples of each kind; the greedy answers are stored
    assert Counter((engine, request.role) for engine, request in engines) == {
        ("vllm", "clean"): 16,
        ("vllm", "distorted"): 16,
    }
    assert detection.table("metrics").equals(alone)  # since the script is the same
    for record, engine, rows in [("replies", "transformers", 20), ("sampler-replies", "vllm", 32)]:
        models = detection.table(f"runs/detection/rad/small/sample/{record}")["model"]
        assert [json.loads(model)["engine"] for model in models] == [engine] * rows
    report = detection.report()[1]
    assert "came from the engine transformers; its samples came from the same checkpoint on vllm (fast)" in report
    assert "small answered in float32, and fast drew its samples in bfloat16" in report


def test_a_sampler_follows_the_tested_models_repeats_and_token_limit(detection, engines):
    detection.params["models"]["brief"] = {"like": "small", "decoding": {"max_tokens": 5}}
    detection.params["repeats"] = 2
    detection.detection |= {"models": ["brief"], "samplers": {"brief": "fast"}, "detectors": ["radflag"]}
    detection.run()
    asked = Counter((request.repeat, request.decoding.max_tokens) for engine, request in engines if engine == "vllm")
    assert asked == {(None, 5): 16, (2, 5): 16}


def test_a_pack_of_local_weights_on_two_engines_is_replayed(detection, engines, tmp_path):
    (weights := tmp_path / "weights").mkdir()
    (weights / "model.safetensors").write_text("invented")
    for name in ("small", "fast"):
        detection.params["models"][name] |= {"id": str(weights), "revision": None}
    detection.detection |= {"samplers": {"small": "fast"}, "detectors": ["avgent", "radflag"]}
    detection.run()
    assert {engine for engine, request in engines if request.role == "clean"} == {"vllm"}
    assert replayed(packed(tmp_path / "study.zip"), tmp_path / "again") is None


@pytest.mark.parametrize(
    ("samplers", "changes", "message"),
    [
        ({"small": "fast"}, {"revision": "b" * 40, "context": 99}, "'fast' and 'small' differ in revision, context"),
        ({"small": "fast"}, {"id": "example/other"}, "differ in id"),
        ({"small": "fast"}, {"engine": "transformers"}, "and 'fast' `engine: vllm`"),
        ({"small": "fst"}, {}, "detection.samplers.small: .*did you mean 'fast'"),
        ({"big": "fast"}, {}, "detection.samplers: .*'big'"),
    ],
)
def test_a_sampler_that_is_another_model_is_refused(detection, engines, samplers, changes, message):
    detection.params["models"]["fast"] |= changes
    detection.detection["samplers"] = samplers
    with pytest.raises(MedreproError, match=message):
        detection.check()
