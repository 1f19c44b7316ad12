"""Each paper's shipped study from end to end, on invented data, tiny checkpoints of its families and mock servers.

A random checkpoint really answers every call, with a few tokens. A readable text then takes the place of its own, so
that later stages have work. transformers stands in for vLLM.
"""

import hashlib
import json
import shutil
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import polars as pl
import pytest
from ruamel.yaml import YAML

from medrepro.calls.types import Engine, Reply
from medrepro.engines import load_engine
from medrepro.judges import green
from medrepro.study.protocols import read_params
from stages.ingest import gut_vlm
from tests.chat_server import serving
from tests.checking import said
from tests.clinhallu import gold_line, invent, write_lines
from tests.dialect_servers import speaking, text_in
from tests.ingesting import png
from tests.medvh_tree import build_tree
from tests.scripted import text_of, trace
from tests.study import ROOT, release_rows, write_release
from tests.test_sources import on_disk, picture, shard

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
FAMILIES = {  # by a part of the checkpoint's name
    "Qwen2.5-VL": "qwen2_5_vl",
    "Lingshu": "qwen2_5_vl",
    "Qwen3-VL": "qwen3_vl",
    "Qwen3.5": "qwen3_5",
    "medgemma": "gemma3",
    "llava-v1.6": "llava_next",
    "llava": "llava",
    "RadLlama": "llama",
    "deberta": "bert",
}


class Legible(Engine):
    def __init__(self, engine, write):
        self.engine, self.write = engine, write

    def generate(self, queue):
        while queue:
            calls = {call.key: call for call in queue}
            short = type(queue)(replace(call, request=_shortened(call.request)) for call in queue)
            queue.clear()
            for reply in self.engine.generate(short):
                assert isinstance(reply, Reply), reply
                yield replace(reply, text=self.write(text_of(calls[reply.key].request)), finish_reason="stop")


def _shortened(request):
    return replace(request, decoding=replace(request.decoding, max_tokens=2))


def _files(folder):
    """A tiny checkpoint's files, with room for the protocols' prompts at one token a byte."""
    files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    longer = files["config.json"].replace(b'"max_position_embeddings": 256', b'"max_position_embeddings": 65536')
    return files | {"config.json": longer}


def _two_classes(folder, study):
    from transformers import AutoModelForSequenceClassification

    copy = shutil.copytree(folder, study.folder.parent / "two-classes")
    classes = {"id2label": {0: "LABEL_0", 1: "LABEL_1"}, "ignore_mismatched_sizes": True}
    AutoModelForSequenceClassification.from_pretrained(folder, **classes).save_pretrained(copy)
    return copy


@pytest.fixture
def rehearse(study, trials, hub, tiny, monkeypatch):
    """Load a shipped study. Each of its models gets a checkpoint on the loopback hub, or a loopback server."""
    engines, servers = {}, ExitStack()
    monkeypatch.setattr("medrepro.engines.needs.find_spec", lambda name: name == "vllm" or find_spec(name))
    invent(study.folder.parent / "clinhallu-code", monkeypatch)
    invent(study.folder.parent / "medvh-code", monkeypatch)

    def load(name, write):
        def start(model):
            if model.spec.served or model.is_nli:
                return load_engine(model)
            if model.name not in engines:
                local = model.model_copy(update={"engine": "transformers", "device": "cpu"})
                engines[model.name] = Legible(load_engine(local), write)
            return engines[model.name]

        monkeypatch.setattr("medrepro.pipeline.calling.load_engine", start)
        study.params = json.loads(json.dumps(YAML(typ="safe").load(ROOT / f"studies/{name}.yaml")))  # with no aliases
        study.params.pop("downloads", None)
        for entry in study.params["models"].values():
            if entry["engine"] == "openai":
                handler = speaking(entry.get("server"), lambda body: write(text_in(body)))
                entry["base_url"] = servers.enter_context(serving(handler))
                monkeypatch.setenv(entry.get("api_key_env", "UNUSED"), "key")
            else:
                kind = next(kind for part, kind in FAMILIES.items() if part in entry["id"])
                folder = tiny(kind).folder
                hub.add(entry["id"], "model", _files(_two_classes(folder, study) if "labels" in entry else folder))
        return study.params

    with servers:
        yield load


def finish(study, protocol):
    """Run the study, and return its numbers and its verdicts on that paper's figures."""
    study.run()
    block = read_params(Path("params.yaml")).blocks[protocol]
    numbers = study.table("metrics").filter(pl.col("model").is_in(block.models), protocol=protocol)
    assert numbers["n_failed"].sum() == 0
    assert set(product(block.models, block.datasets)) <= set(numbers.select("model", "dataset").rows())
    page, _ = study.report()
    assert all(model in page for model in block.models)
    return numbers, study.table("comparison").filter(protocol=protocol)


def values(numbers, condition, metric):
    return set(numbers.filter(condition=condition, metric=metric)["value"])


def other_reasons(verdicts):
    """What but the few items keeps the figures from a verdict."""
    reasons = verdicts.filter(verdict="not comparable")["reasons"].to_list()
    return {reason for some in reasons for reason in some if not reason.startswith("items:")}


def four_data_sets(folder):
    """Write two test items of each data set, and return their paths, ids, questions and answers."""
    write_release(
        folder / "rad", [row | {"phrase_type": "freeform"} if row["qid"] > 2 else row for row in release_rows(4)]
    )
    rows = [{"image": picture(at), "question": f"Is finding {at} present?", "answer": "yes"} for at in (1, 2, 3, 4)]
    path = {"data/test-00000-of-00001.parquet": shard(rows[:2]), "data/train-00000-of-00001.parquet": shard(rows[2:])}
    frames = [
        {"question_id": f"f{at}", "video_id": f"v{at}", "question": f"Is finding {at} present?"}
        | {"options": ["yes", "no"], "correct_answer": "A"}
        | {f"image_{n}": picture(10 * at + n if n < 3 else 0) for n in range(1, 6)}
        for at in (1, 2)
    ]
    exam = [
        {"id": f"MM-{at}", "question": f"Is finding {at} present?", "options": {"A": "yes", "B": "no"}}
        | {"label": "A", "images": [f"{at}.png"]}
        for at in (1, 2)
    ]
    lines = {"MM/test.jsonl": "\n".join(map(json.dumps, exam)).encode(), "images/1.png": png(1), "images/2.png": png(2)}
    return {
        "vqa-rad": (str(folder / "rad"), ["qid-0001", "qid-0002"]),
        "pathvqa": (on_disk(folder / "path", path), ["test-00000", "test-00001"]),
        "medframeqa": (on_disk(folder / "frame", {"data/test-00000-of-00001.parquet": shard(frames)}), ["f1", "f2"]),
        "medxpertqa": (on_disk(folder / "exam", lines), ["MM-1", "MM-2"]),
    }


def traces_and_verdicts(prompt):
    if "answer_correct" in prompt:
        return json.dumps({"answer_correct": int("finding 2" not in prompt), "answer_reasoning": "So."})
    if "hallucinated" in prompt:
        return json.dumps({"hallucinated": int("finding 2" in prompt), "reason": "So."})
    return trace()


def test_clinhallu(study, rehearse, tmp_path):
    params = rehearse("clinhallu", traces_and_verdicts)
    for name, (path, ids) in four_data_sets(tmp_path).items():
        params["datasets"][name] |= {"path": path, "limit": 2}
        choice = {"answer_letter": "A", "options": ["A. yes", "B. no"]} if name.startswith("med") else {}
        lines = [
            gold_line(at, source_id=item, question=f"Is finding {at} present?", answer="yes", **choice)
            for at, item in enumerate(ids, start=1)
        ]
        write_lines(Path(params["stagewise"]["gold"][name]), lines)
    numbers, verdicts = finish(study, "stagewise")
    assert values(numbers, "baseline", "accuracy") == values(numbers, "rep-k", "h_v") == {0.5}
    assert verdicts.filter(verdict="not comparable").height == 239  # all but the 11 that medrepro does not compute
    assert other_reasons(verdicts) == set()


def test_gut_vlm(study, rehearse, tmp_path, monkeypatch):
    def write(prompt):
        wrong = int("landmark" in prompt)
        counts = f"[Clinically Significant Errors]:\n(a) False finding: {wrong}.\n\n[Matched Findings]:\n1. It."
        return counts if prompt.startswith("Compare") else "None."

    params = rehearse("gut-vlm", write)
    (tmp_path / "green-prompt.txt").write_text(prompt := "Compare\n{reference}\nwith\n{candidate}\n")
    monkeypatch.setattr(green, "PROMPT_SHA256", hashlib.sha256(prompt.encode()).hexdigest())
    answers = [{"question": "Which landmark?", "answer": "Cecum"}, {"question": "Any polyp?", "answer": "No"}]
    splits = {split: [f"{split}{at}.jpg" for at in range(count)] for split, count in {"train": 6, "test": 2}.items()}
    files = {
        gut_vlm.FILES[split]: json.dumps(dict.fromkeys(names, answers)).encode() for split, names in splits.items()
    }
    names = enumerate([*splits["train"], *splits["test"]], start=1)
    files |= {f"kvasir-dataset-v2/polyps/{name}": png(shade) for shade, name in names}
    params["datasets"]["gut-vlm"] |= {
        "path": on_disk(tmp_path / "gut", files),
        "accept": "kvasir-research-and-education",
    }
    params["detection"]["probe_layers"] = dict.fromkeys(params["detection"]["probe_layers"], 1)  # of two
    numbers, verdicts = finish(study, "detection")
    assert values(numbers, "answers", "hallucination_rate") == {0.5}
    assert verdicts.filter(verdict="not comparable").height == 56
    assert all("probe_layers" in reason for reason in other_reasons(verdicts))


def test_medvh(study, rehearse, tmp_path):
    params = rehearse("medvh", lambda _: "C")
    params["datasets"]["medvh"] |= build_tree(tmp_path, "physionet").entry | {"max_rejected": 0.05}
    numbers, verdicts = finish(study, "traps")
    assert values(numbers, "nota", "acc_h") == {1.0}  # C is the escape option
    assert other_reasons(verdicts) == {
        "settings: the prompt is ours, as the authors released none for it",
        "judge: the labeller is not the authors'",
    }


def test_medfact(study, rehearse, tmp_path):
    params = rehearse("medfact", lambda _: f"<think>Fine.</think>{said(span='无效')}")
    rows = [
        {"text": f"第{at}段说 aspirin 无效。", "label": "wrong" if at % 2 else "right", "span": "无效" * (at % 2)}
        | {
            "correction": "有效" * (at % 2),
            "error_type": "drug" * (at % 2),
            "specialty": "a",
            "style": "b",
            "difficulty": "c",
        }
        for at in range(4)
    ]
    on_disk(tmp_path, {"MedFact/medfact.json": json.dumps(rows).encode()})
    params["datasets"]["medfact"]["columns"]["error_values"] = ["wrong"]
    numbers, verdicts = finish(study, "factcheck")
    assert values(numbers, "zero_shot", "vc_f1") == {2 / 3}  # it flags all four texts, of which two have an error
    assert verdicts.filter(verdict="not comparable").height == 10
