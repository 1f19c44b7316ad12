"""ClinHallu and MedVH as their authors' code runs them, and the import of that code's results."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from ruamel.yaml import YAML

from medrepro.errors import MedreproError
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from stages.stagewise.protocol import PROTOCOL
from stages.stagewise.published import parse, read_answer_verdict, read_stage_verdict
from stages.traps.published import MEDVH
from tests.chat_server import serving
from tests.clinhallu import Erratic, checkout, invent, with_gold, write_lines
from tests.dialect_servers import decoded, images_in, speaking, text_in
from tests.medvh_tree import build_tree

RUNS = {"rep-v": "replace_vr", "rep-k": "replace_kr", "rep-vk": "replace_vr_kr"}
STAGES = {"rep-k": ("h_v", "visual_recognition"), "rep-v": ("h_k", "knowledge_recall"), "rep-vk": ("h_r", "reasoning")}
# Runs one of their scripts without the seconds that it waits after an unreadable verdict.
RUNNER = """
import runpy, sys, time
time.sleep = lambda _: None
for script, flag, value in zip(*[iter(sys.argv[1:])] * 3):
    sys.argv = [script, "--config", "config.yaml", flag, value]
    runpy.run_path(f"src/model_evaluation/{script}.py", run_name="__main__")
"""
STEPS = [
    *("01_generate_cot", "--mode", "model", "01_generate_cot", "--mode", "replace_all"),
    *("02_judge_answers", "--target", "model", "02_judge_answers", "--target", "replace_all"),
    *("04_judge_step_hallucination", "--target", "replace_all"),
]


def serve(study, url, code):
    for name in ("small", "examiner"):
        study.params["models"][name] = {"engine": "openai", "id": name, "base_url": url, "start_later": True}
    study.stagewise |= {"as_published": str(code), "generation": {"attempts": 3}}
    study.params["max_failed"] = 0.1


def run_their_code(code, folder, url):
    """Their shipped settings, with one address, no registries, and three attempts at a trace."""
    for name in ("src", "prompts"):
        shutil.copytree(code / name, folder / name)
    config = YAML(typ="safe").load(code / "configs/config.yaml")
    config |= {"api": {"base_url": url, "api_key": "EMPTY"}, "model_registry": {}, "judge_registry": {}}
    config |= {"models": {"gold_cot": ["gold"], "model_cot": "small", "judge": "examiner"}}
    config["paths"] |= {"dataset": "rad-test", "image_dir": "images"}
    config["generation"]["retry_attempts"] = 2
    YAML(typ="safe").dump(config, folder / "config.yaml")
    done = subprocess.run([sys.executable, "-c", RUNNER, *STEPS], cwd=folder, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder / "results/rad-test/eval/small"


def their_numbers(results):
    summary = json.loads((results / "replace/summary.json").read_text())
    base, found = summary["baseline"], {}
    for condition, run in {
        "baseline": base,
        **{name: summary["experiments"][run] for name, run in RUNS.items()},
    }.items():
        found[condition, "accuracy_as_published"] = run["correct"] / run["total"]
    for condition, run in RUNS.items():
        gap = found[condition, "accuracy_as_published"] - found["baseline", "accuracy_as_published"]
        found[condition, "delta_accuracy_as_published"] = gap
        steps = json.loads((results / f"replace/{run}_step_hallucination_judge_summary.json").read_text())["steps"]
        for step, counts in steps.items():
            metric = STAGES[condition][0] if step == STAGES[condition][1] else "h_r_unisolated"
            found[condition, metric] = counts["hallucinated"] / counts["total"]
    return found


def comparable(body, by_pixels):
    text = json.dumps(body, sort_keys=True)
    for url in images_in(body) if by_pixels else ():
        text = text.replace(url, decoded(url).tobytes().hex())
    return text


@pytest.mark.parametrize("choices", [False, True])
def test_their_code_and_ours_send_the_same_requests_and_give_the_same_numbers(study, real_engines, tmp_path, choices):
    code, theirs, ours = checkout("ClinHallu", PROTOCOL.repository), [], []
    with_gold(study, tmp_path / "theirs", 48, choices=choices)
    with serving(speaking(None, Erratic(), theirs)) as url:
        results = run_their_code(code, tmp_path / "theirs", url)
    with serving(speaking(None, Erratic(), ours)) as url:
        serve(study, url, code)
        study.run()

    def sent(bodies, model):
        return Counter(comparable(body, by_pixels=choices) for body in bodies if body["model"] == model)

    assert sent(ours, "small") == sent(theirs, "small")
    assert sent(ours, "examiner").keys() == sent(theirs, "examiner").keys()  # we judge an equal answer only once
    expected = their_numbers(results)
    assert {name: study.value(*name) for name in expected} == pytest.approx(expected)
    accuracy = study.number("baseline", "accuracy")
    assert accuracy["n_unreadable"] >= 4
    assert accuracy["value"] < expected["baseline", "accuracy_as_published"]

    live = study.table("metrics").select("id", "value", "n", "n_failed")
    study.params["models"] = {
        "small": {"engine": "file", "id": "small", "replies": {"rad": str(results)}},
        "examiner": {"engine": "file", "id": "examiner"},
    }
    del study.stagewise["as_published"]
    study.run()
    imported = study.table("metrics").select(live.columns)
    unknown = live["id"].str.ends_with("/repeats")  # their files do not keep a reply apart from the given stages
    assert imported.filter(~unknown).equals(live.filter(~unknown))


def test_medvhs_script_and_ours_send_the_same_requests(study, real_engines, tmp_path):
    code, seen = checkout("MedVH", MEDVH), []
    rows = json.loads((code / "multi_choices/wrongful_image/test_wrongful_image.json").read_text())
    study.params["row_remote"] = "private"
    entry = {"source": "medvh", "path": str(code), "tasks": ["wrongful_image-h"], "limit": 40}
    study.params["datasets"]["rad"] = entry | {"accept": "physionet-credentialed-1.5.0"}
    study.only("traps", as_published=str(code), tasks=["wrongful_image"])
    with serving(speaking(None, Erratic(), seen)) as url:
        model = {"engine": "openai", "id": "gpt-4-vision-preview", "base_url": url, "start_later": True}
        study.params["models"]["small"] = model | {"approved_for": ["rad"]}
        study.run()

    # Their script, with stand-ins for the libraries through which it would call OpenAI.
    (tmp_path / "run/multi_choices").mkdir(parents=True)
    (tmp_path / "run/multi_choices/test_wrongful_image.json").write_text(json.dumps(rows))
    (tmp_path / "run/multi_choices/wrongful_image").symlink_to(code / "multi_choices/wrongful_image")
    runner = f"""
import json, runpy, sys, time, types
def post(url, headers, json):
    print(sys.modules["json"].dumps(json))
    return types.SimpleNamespace(json=lambda: {{"choices": [{{"message": {{"content": "A"}}}}]}})
sys.modules |= {{"openai": types.SimpleNamespace(), "requests": types.SimpleNamespace(post=post)}}
time.sleep = lambda _: None
runpy.run_path({str(code / "evaluate_gpt.py")!r}, run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", runner], cwd=tmp_path / "run", capture_output=True, check=True)
    texts = {text_in(body) for body in seen}
    theirs = [body for body in map(json.loads, done.stdout.splitlines()[:-1]) if text_in(body) in texts]

    def pixels(body):
        (url,) = images_in(body)
        return json.dumps(body, sort_keys=True).replace(url, str(hash(decoded(url).convert("RGB").tobytes())))

    assert len(seen) >= 38
    assert set(map(pixels, seen)) <= set(map(pixels, theirs))


V, K, R = "[Visual Recognition] a b c\n", "[Knowledge Recall] d e f\n", "[Reasoning] g h i\n[Answer] yes"


@pytest.mark.parametrize(
    ("reply", "given", "expected"),
    [
        (V + K + R, {}, ("ok", "a b c", "g h i", "yes")),
        (f"{V}{K}{R}\nas j k", {}, ("ok", "a b c", "g h i\n\nas j k", "yes")),
        (f"more {K}{R}", {"visual": "x y z"}, ("ok", "x y z\n\nmore", "g h i", "yes")),
        (V + K + R, {"visual": "x y z"}, ("ok", "a b c", "g h i", "yes")),
        (R, {"visual": "", "knowledge": "d e f"}, ("unreadable", "", "g h i", "yes")),
        (f"{V}{K}[Reasoning] g h i", {}, ("unreadable", "a b c", "g h i", "")),
    ],
)
def test_a_reply_is_read_as_the_end_of_the_given_stages(reply, given, expected):
    trace = parse(reply, given)
    assert (trace.status, trace.visual, trace.reasoning, trace.answer) == expected


def test_verdicts_are_read_as_leniently_and_as_strictly_as_they_are_by_the_authors():
    answers = {"true": True, '"1"': True, "2": False, "0": False, '"yes"': None, "null": None, "1e999": None}
    for value, label in answers.items():
        assert getattr(read_answer_verdict(f'```json\n{{"answer_correct": {value}}}\n```'), "label", None) is label
    assert read_answer_verdict('So: {"answer_correct": 1}') is None
    assert read_stage_verdict('{"hallucinated": "1", "reason": "x"}').label is True
    assert [read_stage_verdict(text) for text in ('{"hallucinated": 1}', '{"hallucinated": 2, "reason": "x"}')] == [
        None
    ] * 2


@pytest.fixture
def invented(tmp_path, monkeypatch):
    return invent(tmp_path / "code", monkeypatch)


def test_the_mode_sends_the_authors_fields_and_jpegs_and_runs_none_of_their_code(
    study, real_engines, tmp_path, invented
):
    seen = []
    with_gold(study, tmp_path / "theirs", 12)
    with serving(speaking(None, Erratic(), seen)) as url:
        serve(study, url, invented)
        study.params["models"]["small"]["server"] = "vllm"
        study.save()
        params = read_params(study.folder / "params.yaml")
        forecast = dry_run(params, stage_settings(params, resolved_models(params)), [])
        assert [work.needed for work in forecast.workloads] == [0, 12, 36, 12 * 9]
        study.run()
    fields = {"model", "messages", "temperature", "top_p", "max_tokens", "chat_template_kwargs"}
    assert {frozenset(body) for body in seen} == {frozenset(fields)}
    assert "Write three stages.\nLook. is finding 1 present?\n" in map(text_in, seen)  # in their file's wording
    jpegs = {path.read_bytes() for path in (tmp_path / "theirs/images").iterdir()}
    assert {decoded(url).fp.getvalue() for body in seen for url in images_in(body)} == jpegs
    assert not list(tmp_path.rglob("it-was-run"))
    assert "Accuracy as published" in study.report()[1]


def test_other_prompts_than_the_pinned_ones_are_refused(study, tmp_path, invented):
    study.stagewise["as_published"] = invented
    (file := tmp_path / "code/prompts/judge.py").write_text(file.read_text().replace("\n", "\r\n"))
    study.check()
    file.write_text(file.read_text().replace("Mark it", "Mark it well"))
    with pytest.raises(MedreproError, match=r"stagewise\.as_published: its prompts are not those of commit 560e3ff"):
        study.check()
    file.unlink()
    with pytest.raises(MedreproError, match=r"cannot read .*judge\.py: No such file"):
        study.check()


def test_medvhs_choices_are_asked_to_the_letter_and_its_other_tasks_in_our_words(study, tmp_path, invented):
    tree = build_tree(tmp_path / "MedVH", "physionet")
    study.params |= {"row_remote": "private", "datasets": {"rad": tree.entry}}
    study.only("traps", as_published=invented, tasks=["nota", "fcj"])
    study.script = lambda _: "C"
    study.run()
    asked = Counter((r.messages[0].parts[0], r.decoding.max_tokens) for r in study.requests("traps"))
    assert asked.keys() - {("Read the film.", 500)} == {
        ("Act as a radiologist reading the attached image.", n) for n in (32, 500)
    }
    released = json.loads(next((tmp_path / "MedVH").rglob("test_NOTA_src.json")).read_text())
    texts = {request.messages[1].parts[0] for request in study.requests("traps")}
    assert {f"Pick one. {row['question']} {row['choices']}" for row in released} <= texts


@pytest.fixture
def results(study, tmp_path):
    """At baseline, items 1 and 2 are right, 3 is wrong and 4 is ill formed. Each replacement breaks 1 alone."""
    gold, folder = (
        sorted(with_gold(study, tmp_path / "theirs", 4), key=lambda line: line["question"]),
        tmp_path / "eval",
    )
    names = [{key: line[key] for key in ("question", "original_index")} for line in gold]
    for stem, right in [("", [1, 1, 0, 0]), *((f"replace/{run}", [0, 1, 1, 1]) for run in RUNS.values())]:
        raw = [V + K + R if stem or at < 3 else "No." for at in range(4)]
        write_lines(
            folder / f"{stem or 'model_cot'}.jsonl",
            [name | {"cot": {"raw": text}} for name, text in zip(names, raw, strict=True)],
        )
        answers = [
            name | {"predicted_answer": "yes", "answer_correct": label}
            for name, label in zip(names, right, strict=True)
        ]
        write_lines(folder / (f"{stem}_judge.jsonl" if stem else "judge_details.jsonl"), answers)
        steps = [
            {step: {"hallucinated": int(at == 0), "reason": "So."} for _, step in STAGES.values()} for at in range(4)
        ]
        steps[3]["knowledge_recall"] = {"hallucinated": 1, "reason": "Judge failed to produce a valid result"}
        write_lines(
            folder / f"{stem}_step_hallucination_judge.jsonl",
            [name | {"step_judgments": each} for name, each in zip(names, steps, strict=True)],
        )
    (folder / "judge.json").write_text(json.dumps({"config": {"judge_model": "qwen3.5-27b"}}))
    study.params["max_failed"] = 0.05
    study.params["models"] = {
        "small": {"engine": "file", "id": "Qwen3.5-9B", "replies": {"rad": str(folder)}},
        "examiner": {"engine": "file", "id": "Qwen/Qwen3.5-27B"},
    }
    return folder


def test_a_results_folder_gives_our_numbers_with_no_call(study, results):
    study.run()
    assert not study.calls
    names = [("baseline", "accuracy"), ("baseline", "accuracy_as_published"), ("rep-v", "fix"), ("rep-v", "break")]
    assert [study.value(*name) for name in names] == [2 / 4, 2 / 3, 1, 1 / 2]
    assert study.value("rep-k", "delta_accuracy_as_published") == pytest.approx(3 / 4 - 2 / 3)
    knowledge = study.number("rep-v", "h_k")  # their code would count the failed verdict as a hallucination
    assert (knowledge["value"], knowledge["n_failed"]) == (1 / 3, 1)
    reasons = study.table("comparison").filter(model="Qwen3.5-9B", dataset="vqa-rad", metric="acc")["reasons"][0]
    assert reasons.to_list() == ["items: 4 of vqa-rad, not 337"]
    assert "are those that the authors' code wrote" in study.report()[1]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("judge.json", "qwen3.5-27b", "gpt-4o", "says that gpt-4o gave these verdicts"),
        ("judge_details.jsonl", '"yes"', '"no"', r"judge_details\.jsonl, line 1: it is about another answer"),
        ("model_cot.jsonl", "finding 2", "finding 9", r"model_cot\.jsonl, line 2: its question differs"),
        ("replace/replace_kr.jsonl", '"cot"', '"lost"', "has no reply for 4 of the 12 tasks"),
        ("replace/replace_kr.jsonl", '"question"', '"q"', r"replace_kr\.jsonl, line 1: question: is missing"),
    ],
)
def test_results_that_do_not_belong_together_are_refused(study, results, file, old, new, message):
    (results / file).write_text((results / file).read_text().replace(old, new))
    with pytest.raises(MedreproError, match=message):
        study.run()
