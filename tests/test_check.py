import json
import re
from functools import reduce

import pytest

from medrepro.engines.pins import weights_digest
from medrepro.errors import MedreproError
from medrepro.study import check
from medrepro.study.protocols import read_params
from tests.study import ROOT, entry


@pytest.mark.parametrize("path", [ROOT / "params.yaml", *ROOT.glob("studies/*.yaml")], ids=lambda path: path.name)
def test_shipped_studies_pin_their_weights_by_hash_alone(path):
    """Those that we could never load have no pin."""
    models = read_params(path).models.values()
    assert not any(model.revision for model in models)
    assert {bool(model.sha256) for model in models} == {
        path.stem not in ("clinhallu", "gut-vlm", "medvh", "medfact", "mirage")
    }


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("sead", 1, "unknown key 'sead', did you mean 'seed'?"),
        (
            "stagewise/controls",
            {"no_images": True},
            "stagewise.controls: unknown key 'no_images', did you mean 'no_image'?",
        ),
        ("stagewise/controls", {"no_image": "no"}, "stagewise.controls.no_image: Input should be a valid boolean"),
        ("stagewise/models", ["smal"], "stagewise.models: unknown name 'smal', did you mean 'small'?"),
        ("stagewise/models", ["small", "small"], "two stages would be named 'rad-small'"),
        ("stagewise/judge", None, "stagewise.judge: is missing"),
        ("stagewise/reference", None, "stagewise.reference: is missing"),
        ("stagewise/gold", {"rad": "nowhere.jsonl"}, "stagewise.gold.rad: there is no file at"),
        ("stagewise/labels", {"rad": {"big": "x.csv"}}, "stagewise.labels.rad: unknown name 'big'"),
        ("models/small/engine", "nli", "'small' is an NLI model"),
        ("models/small/id", "../no-model", "models.small.id: there is no folder at"),
        ("models/small/sha256", "abc", "models.small.sha256: String should match"),
        ("models/small/base_url", "http://x", "models.small: `engine: transformers` takes no base_url"),
        ("models/small/ray_address", "auto", "ray_address needs `replicas`"),
        ("models/small", {"engine": "openai", "id": "m"}, "base_url must be given"),
        ("models/small", {"engine": "openai", "id": "m", "base_url": "http://me:pw@x"}, "must hold no credentials"),
        ("models/small", {"engine": "openai", "id": "m", "extra_body": {"temperature": 1}}, "cannot set temperature"),
        (
            "models/small",
            {"engine": "vllm", "id": "m", "adapter": "nowhere"},
            "models.small.adapter: there is no folder",
        ),
        ("models/small", {"engine": "openai", "id": "m", "base_url": "http://x:PORT/v1"}, "Port could not be cast"),
        ("models/small", {"engine": "openai", "id": "m", "extra_body": {"a": {"api_key": "k"}}}, "keys belong in the"),
        ("models/small", entry("m", replicas=2, ray_address="ray://head:10001"), "Ray Client cannot stream"),
        ("models/small/id", "../source", "has no model*.safetensors"),
        ("models/a;b", entry("x"), "rename 'a;b'"),
        ("models/Small", entry("x"), "'small' stands twice"),
        ("models/average", entry("x"), "rename 'average'"),
        ("datasets/rad/limit", 0, "datasets.rad.limit: Input should be greater"),
        ("datasets/rad/source", "vqarad", "did you mean 'vqa-rad'?"),
        ("datasets/rad/source", "dicom-sample", "takes no path"),
        ("datasets/rad/path", "..", "holds the study itself"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(study, key, value, message):
    *parents, last = key.split("/")
    reduce(dict.get, parents, study.params)[last] = value
    with pytest.raises(MedreproError, match=f"params.yaml: .*{re.escape(message)}"):
        study.check()
    assert [path.name for path in study.folder.iterdir()] == ["params.yaml"]


def test_names_that_collide_in_a_stage_name(study):
    study.params["datasets"] = dict.fromkeys(["a-b", "a"], study.params["datasets"]["rad"])
    study.params["models"] |= {"c": entry("c"), "b-c": entry("b-c")}
    study.stagewise |= {"datasets": ["a-b", "a"], "models": ["c", "b-c"]}
    with pytest.raises(MedreproError, match="two stages would be named 'a-b-c'"):
        study.check()


def test_a_misplaced_secret_is_not_echoed(study):
    study.params["models"]["small"]["api_key"] = "hunter2"
    with pytest.raises(MedreproError, match="unknown key 'api_key'") as unknown:
        study.check()
    (study.folder / "params.yaml").write_text("seed: 0\nkey: [hunter2: }\n")
    with pytest.raises(MedreproError, match="not valid YAML at line 2") as broken:
        check.run()
    assert "hunter2" not in f"{unknown.value} {broken.value}"


def test_settings_hold_no_path_of_the_users_and_relinking_deletes_none_of_their_files(study):
    folder = study.source.with_name("my-model")
    folder.mkdir()
    (folder / "model.safetensors").touch()
    study.params["datasets"]["rad"]["path"] = str(study.source)
    study.params["models"]["small"] = {"engine": "transformers", "id": str(folder)}
    study.check()
    study.check()
    assert len(list(study.source.rglob("*.png"))) == 10
    assert (study.folder / ".sources/model-small").resolve() == folder
    assert not [path for path in study.folder.glob("artifacts/config/*") if str(folder.parent) in path.read_text()]


def test_a_local_model_is_known_by_its_content(study):
    folder = study.source.with_name("my-model")
    folder.mkdir()
    study.params["models"]["small"] = {"engine": "transformers", "id": "../my-model"}
    for weights, config, calls in [("1", "a", 10), ("1", "a", 0), ("2", "a", 10), ("2", "b", 10)]:
        (folder / "model.safetensors").write_text(weights)
        (folder / "config.json").write_text(config)
        weights_digest.cache_clear()  # each stage is a process of its own
        study.run()
        assert len(study.requests("baseline")) == calls


def test_an_unpinned_model_is_resolved_recorded_and_flagged(study, hub):
    commit = hub.add("example/small", "model", {"config.json": b"{}"})
    del study.params["models"]["small"]["revision"]
    study.run()
    assert json.loads(study.table("runs/stagewise/rad/small/trace/replies")["model"][0])["revision"] == commit
    assert f"small is not pinned. It ran at commit {commit}" in study.report()[0]


@pytest.mark.parametrize(
    ("block", "name", "values"),
    [
        ("datasets", "rad", {"source": "table", "path": r"C:\Users\me\q.csv"}),
        ("datasets", "rad", {"source": "table", "path": "D:/q.csv"}),
        ("datasets", "rad", {"source": "vqa-rad", "path": r"..\source"}),
        ("models", "small", {"engine": "transformers", "id": r"C:\models\small"}),
    ],
)
def test_a_windows_path_is_named_as_the_one_cause(study, block, name, values):
    study.params[block][name] = values
    with pytest.raises(MedreproError, match=rf"^params.yaml: {block}.{name}.\w+: \S+ is a Windows path[^\n]*$"):
        study.check()
