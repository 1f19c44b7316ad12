"""docs/guides.md, followed from top to bottom with scripted models, and the links of every page."""

import csv
import json
import re
import shlex
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from PIL import Image
from ruamel.yaml import YAML

import medrepro
from medrepro.cli.run import prepare
from tests.clinhallu import gold_line, invent, write_lines
from tests.locked import repro_here
from tests.scripted import ScriptedEngine, text_of
from tests.shortcuts import blank_figures, few_draws
from tests.study import ROOT, release_rows, write_release
from tests.test_rehearsals import traces_and_verdicts

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
GUIDES = (ROOT / "docs/guides.md").read_text()
PARAMS = Path("params.yaml")


def engine(model):
    def script(call):
        if model.is_nli:
            return json.dumps({"entailment": 0.9, "neutral": 0.05, "contradiction": 0.05})
        if "finding" in text_of(call.request):
            return traces_and_verdicts(text_of(call.request))
        return ["Yes", "No", "The skull"][call.seed % 3]

    return ScriptedEngine(script)


def merged(old, new):
    both = isinstance(old, dict) and isinstance(new, dict)
    return old | {key: merged(old.get(key), value) for key, value in new.items()} if both else new


def save(params):
    """Pin each hub model, so that no hub is asked for its commit."""
    for entry in params["models"].values():
        entry |= {"revision": "a" * 40} if entry["engine"] in ("transformers", "nli", "vllm") else {}
    YAML(typ="safe").dump(params, PARAMS)


def write_ward(folder):
    (folder / "scans").mkdir(parents=True)
    rows = [line.strip("|").split("|") for line in re.findall(r"^\| (?:Id|q\d) .*", GUIDES, re.MULTILINE)]
    with (folder / "questions.csv").open("w", newline="") as sheet:
        csv.writer(sheet).writerows([map(str.strip, row) for row in rows])
    for at in (1, 2):
        Image.linear_gradient("L").resize((8 * at, 8)).save(folder / f"scans/IM000{at}", "PNG")
    texts = ["C. X-ray", "No.", "left frontal lobe", "brain"]
    write_lines(folder / "replies.jsonl", [{"id": f"q{at}", "text": text} for at, text in enumerate(texts, start=1)])


def label_all_wrong():
    content = re.search(r'id="content">(.*?)</script>', Path("reviews/forms/review.html").read_text())[1]
    lines = [f"{case['case']},no" for case in json.loads(content)["cases"]]
    Path("../labels-ada.csv").write_text("\n".join(["case,label", *lines]))


def answer_batch():
    choice = {"message": {"content": "No"}, "finish_reason": "stop"}
    response = {"status_code": 200, "body": {"model": "m", "choices": [choice]}}
    calls = map(json.loads, Path("../calls.jsonl").read_text().splitlines())
    write_lines(Path("../answers.jsonl"), [{"custom_id": call["custom_id"], "response": response} for call in calls])


def fetch_clinhallu(monkeypatch):
    params = YAML(typ="safe").load(PARAMS)
    write_release(Path("../rad"), release_rows(2))
    params["datasets"]["vqa-rad"]["path"] = "../rad"
    invent(Path(next(iter(params.pop("downloads")))), monkeypatch)
    lines = [gold_line(n, source_id=f"qid-000{n}", question=f"Is finding {n} present?", answer="yes") for n in (1, 2)]
    write_lines(Path(params["stagewise"]["gold"]["vqa-rad"]), lines)
    save(params)


def follow(words, monkeypatch):
    match words:
        case ["cd", folder]:
            monkeypatch.chdir(folder)
        case ["medrepro", "run"]:
            prepare()
            repro_here(engine)
        case ["medrepro", command, *arguments]:
            import_module(f"medrepro.cli.{command}").run(*arguments)
            if arguments[:1] == ["export"] and command == "review":
                label_all_wrong()
        case ["dvc", *_]:
            subprocess.run([sys.executable, "-m", *words], check=True)
        case ["vllm", "run-batch", *_]:
            answer_batch()
        case ["hf", "download", *_]:
            fetch_clinhallu(monkeypatch)
        case _:
            assert words[:2] == ["python", "../clinhallu/import_hf_to_results.py"]


def test_every_guide_works_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("medrepro.study.preflight.checkpoint_faults", lambda _: [])
    monkeypatch.setattr("medrepro.engines.needs.find_spec", lambda name: name == "vllm" or find_spec(name))
    few_draws(monkeypatch)
    write_ward(tmp_path / "ward")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", GUIDES, re.DOTALL):
        if language == "python":
            Path(block.partition("\n")[0].removeprefix("# ")).write_text(block)
        elif language == "yaml":
            earlier = YAML(typ="safe").load(PARAMS)
            save(merged(earlier if "ward" in earlier["datasets"] else None, YAML(typ="safe").load(block)))
        else:
            with blank_figures():
                for line in block.splitlines():
                    follow(shlex.split(line, comments=True), monkeypatch)

    ward = dict(medrepro.load(tmp_path / "ward-study").numbers.select("id", "value").iter_rows())
    assert ward["qa/theirs/ward/baseline/accuracy"] == 1
    assert ward["qa/gain/ward/baseline/accuracy"] == 1 - ward["qa/small/ward/baseline/accuracy"]
    assert ward["qa/small/ward/baseline/accuracy_corrected"] == 0
    assert medrepro.load(tmp_path / "cell").numbers.filter(model="qwen3-vl-8b", metric="h_v")["value"].to_list() == [
        0.5
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
