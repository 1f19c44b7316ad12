"""Hallucinated answers, with the samples and scores that might have given them away."""

import polars as pl

from medrepro.files.tables import read_columns
from reports.detection.names import CONTROLS, titles
from reports.examples import Example, Kind, Panel, Passage, Row, RunTables, Shelf, rows_about
from schemas.detection import Answers, Labels, Scores

_KINDS = {
    Kind("Hallucinated answer", "The greedy answer counts as hallucinated."): "hallucination_rate",
    Kind("Confidently wrong", "Hallucinated, and at least 80% of the samples agree."): "confident_confabulation",
}
_BRANCHES = {"clean": "Samples", "distorted": "On distorted images"}


def examples(run: RunTables) -> list[Shelf]:
    evidence = run.evidence("detect").filter(condition="answers")
    found = {
        kind: dict.fromkeys(evidence.filter(metric=metric, value=1)["item_id"], 1)
        for kind, metric in _KINDS.items()
        if metric in evidence["metric"]
    }
    return run.shelves(found, _examples)


def _examples(run: RunTables, ids: set[str]) -> dict[str, Example]:
    answers = rows_about(Answers, run.folder / "sample/answers.parquet", ids)
    labels = {row["item_id"]: row for row in rows_about(Labels, run.folder / "label/labels.parquet", ids)}
    scores = read_columns(Scores, run.folder / "detect/scores.parquet", ["item_id", "detector", "score"])
    lower = (pl.col("score").rank("min") - 1).over("detector")
    scores = scores.with_columns(lower=lower, scored=pl.col("score").count().over("detector"))
    return {
        i: Example(
            run.item(i), _panels([row for row in answers if row["item_id"] == i], labels[i], scores.filter(item_id=i))
        )
        for i in ids
    }


def _panels(answers: list[Row], label: Row, scores: pl.DataFrame) -> list[Panel]:
    def texts(branch: str) -> list[str]:
        return ["(the call failed)" if a["text"] is None else a["text"] for a in answers if a["branch"] == branch]

    said = [Passage("Answer", texts("answer")[0], ": ".join(filter(None, ["Hallucinated", label["reason"]])), "bad")]
    for branch, title in _BRANCHES.items():
        if samples := texts(branch):
            said.append(Passage(title, "\n".join(f"{place}. {text}" for place, text in enumerate(samples, start=1))))
    by_name = {row["detector"]: row for row in scores.iter_rows(named=True)}
    lines = [
        f"{title}: {_score(by_name[name])}" for name, title in (titles(by_name) | CONTROLS).items() if name in by_name
    ]
    return [
        Panel("The model", said),
        Panel("Scores", [Passage("Higher means more likely hallucinated", "\n".join(lines))]),
    ]


def _score(row: Row) -> str:
    return "none" if row["score"] is None else f"{row['score']:z.3f}, above {row['lower']} of {row['scored']} answers"
