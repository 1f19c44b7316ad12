"""A study folder on invented data, whose real stages run in this process."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import polars as pl
from PIL import Image
from ruamel.yaml import YAML

from medrepro.study import check
from medrepro.study.protocols import read_params, steps_of
from stages import compare, ingest, render, score
from tests.scripted import ScriptedEngine, plausible
from tests.shortcuts import blank_figures

ROOT = Path(__file__).parent.parent
QUESTIONS, IMAGES = "VQA_RAD Dataset Public.json", "VQA_RAD Image Folder"


def entry(name, **more):
    return {"engine": "transformers", "id": f"example/{name}", "revision": "a" * 40, **more}


def release_rows(count, per_image=1):
    return [
        {
            "qid": number,
            "phrase_type": "test_freeform",
            "image_name": f"{(number - 1) // per_image}.png",
            "question": f"Is finding {number} present?",
            "answer": "Yes",
        }
        for number in range(1, count + 1)
    ]


def write_release(folder, rows):
    """Invented rows in the layout of VQA-RAD's original release."""
    (folder / IMAGES).mkdir(parents=True, exist_ok=True)
    (folder / QUESTIONS).write_text(json.dumps(rows))
    for shade, name in enumerate(dict.fromkeys(row["image_name"] for row in rows)):
        Image.new("RGB", (4, 4), (shade % 256, shade // 256, len(folder.name))).save(folder / IMAGES / name)


class Study:
    def __init__(self, folder):
        self.folder, self.source = folder / "my stüdy", folder / "source"
        self.folder.mkdir()
        write_release(self.source, release_rows(10))
        self.params = YAML(typ="safe").load(ROOT / "params.yaml") | {
            "datasets": {"rad": {"source": "vqa-rad", "path": "../source"}},
            "models": {name: entry(name) for name in ("small", "big", "examiner")},
            "stagewise": {"models": ["small"], "datasets": ["rad"], "reference": "big", "judge": "examiner"},
            "traps": {"models": [], "datasets": []},
            "detection": {"models": [], "datasets": []},
        }
        self.stagewise = self.params["stagewise"]
        self.stagewise["generation"] = {"attempts": 2}
        self.traps, self.detection, self.protocol = self.params["traps"], self.params["detection"], "stagewise"
        self.script, self.calls = plausible, []

    def only(self, protocol, **settings):
        """Run that protocol in place of the stage-wise one."""
        self.protocol = protocol
        self.params.setdefault(protocol, {})
        self.params[protocol] |= {"models": ["small"], "datasets": ["rad"], **settings}
        self.stagewise.update(models=[], datasets=[])

    def load_engine(self, _model):
        def logged(call):
            self.calls.append(call)
            return self.script(call)

        return ScriptedEngine(logged)

    def requests(self, role):
        return [call.request for call in self.calls if call.request.role == role]

    def save(self):
        YAML(typ="safe").dump(self.params, self.folder / "params.yaml")

    def check(self):
        self.save()
        check.run()

    def ingest(self):
        self.check()
        for dataset in self.params["datasets"]:
            shutil.rmtree(f"artifacts/data/{dataset}", ignore_errors=True)  # as DVC does
            ingest.run(dataset)

    def run(self):
        self.calls.clear()
        self.ingest()
        for step in steps_of(read_params(Path("params.yaml"))):
            step.run()
        score.run()
        compare.run()

    def report(self, *, figures=False):
        with nullcontext() if figures else blank_figures():
            render.run()
        return [(self.folder / "reports/out" / name).read_text() for name in ("index.html", "report.md")]

    def table(self, path):
        return pl.read_parquet(self.folder / "artifacts" / f"{path}.parquet")

    def number(self, condition, metric, model="small", dataset="rad"):
        name = f"{self.protocol}/{model}/{dataset}/{condition}/{metric}"
        return self.table("metrics").row(by_predicate=pl.col("id") == name, named=True)

    def value(self, *name, **more):
        return self.number(*name, **more)["value"]
