"""The clinician's loop through the commands, with the labels of Gut-VLM's experts in the clinician's place.

Each sentence of a model's report is an item. Its reference is the most similar one of the experts' corrected report.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

import medrepro
from medrepro.detectors.contradiction import sentences
from medrepro.stats import corrected_rate
from medrepro.stats.corrected import allocation
from stages.ingest.gut_vlm import video_of

_RATE, _LABELS, _DRAWS = "qa/reports/gut/baseline/accuracy", 100, 400


def _write(file: Path, rows: list[dict[str, object]]) -> None:
    with file.open("w", newline="", encoding="utf-8") as sheet:
        writer = csv.DictWriter(sheet, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _items(annotations: Path) -> list[dict[str, object]]:
    return [
        {"id": name, "question": f"Describe the image ({name}).", "answer": likeliest[0], "group": video_of(stem)}
        | {"text": tag["text"], "right": tag["type"] == "correct"}
        for image, report in json.loads(annotations.read_bytes()).items()
        for span, tag in report["annotations"].items()
        for stem in [image.rpartition(".")[0]]
        for name in [f"{stem}-{span}"]
        if tag["type"] in ("correct", "incorrect")
        if (likeliest := get_close_matches(tag["text"], sentences(report["corrections"]), 1, 0))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="Gut-VLM's all_annotations.json")
    parser.add_argument("folder", type=Path, help="a new folder to work in")
    asked = parser.parse_args()
    items, study, data = _items(asked.annotations), asked.folder / "study", asked.folder.resolve() / "data"

    def command(*words: str, folder: Path = study) -> None:
        subprocess.run([sys.executable, "-m", "medrepro", *words], cwd=folder, check=True)

    data.mkdir(parents=True)
    _write(data / "items.csv", [{key: item[key] for key in ("id", "question", "answer", "group")} for item in items])
    _write(data / "replies.csv", [{key: item[key] for key in ("id", "text")} for item in items])
    command("init", "study", folder=asked.folder)
    quick = YAML(typ="safe").load(study / "params.yaml")
    imported = {"engine": "file", "id": "gut-vlm-reports", "replies": {"gut": str(data / "replies.csv")}}
    params = {
        "datasets": {"gut": {"source": "table", "path": str(data / "items.csv")}},
        "models": {"reports": imported, "nli": quick["models"]["nli"] | {"rule": "contradiction"}},
        "qa": {"models": ["reports"], "datasets": ["gut"], "judge": "nli"},
    }
    YAML(typ="safe").dump(params, study / "params.yaml")
    command("run")
    command("review", "export", "--size", str(_LABELS), "--private")
    page = re.findall(r'id="content">(.*?)</script>', (study / "reviews/forms/review.html").read_text("utf-8"))
    right = {item["question"]: "yes" if item["right"] else "no" for item in items}
    labels = [{"case": case["case"], "label": right[case["texts"][0][1]]} for case in json.loads(page[0])["cases"]]
    _write(filled := asked.folder.resolve() / "experts.csv", labels)
    command("review", "import", str(filled))
    command("run")

    done, by_id = medrepro.load(study), {item["id"]: item for item in items}
    for row in done.numbers.iter_rows(named=True):
        if row["id"].startswith(_RATE):
            print(f"{row['metric']}: {row['value']:.3f} ({row['ci_low']:.3f} to {row['ci_high']:.3f}), n = {row['n']}")
    ids, verdicts = (done.items(_RATE)[column].to_numpy() for column in ("item_id", "value"))
    truths, groups = (np.array([by_id[name][key] for name in ids]) for key in ("right", "group"))
    strata, random, covered = [np.flatnonzero(verdicts == value) for value in (0, 1)], np.random.default_rng(0), 0
    for _ in range(_DRAWS):
        human = np.full(len(ids), np.nan)
        for rows, count in zip(strata, allocation([len(rows) for rows in strata], _LABELS), strict=True):
            drawn = random.choice(rows, count, replace=False)
            human[drawn] = truths[drawn]
        _, low, high = corrected_rate(verdicts, human, groups)
        covered += low <= truths.mean() <= high
    print(f"All the experts' labels give {truths.mean():.3f}. The interval holds that in {covered} of {_DRAWS} draws.")


if __name__ == "__main__":
    main()
