"""Ask a judge what people were asked, in the way that the other protocols ask it, and compare the verdicts."""

from dataclasses import replace
from functools import partial

from medrepro.calls.question import Question
from medrepro.calls.types import Program
from medrepro.files.tables import write_table
from medrepro.judges import make_judge
from medrepro.judges.base import Judge, Passage, Verdict
from medrepro.judges.green import GreenJudge, read_prompt
from medrepro.pipeline import paths
from medrepro.pipeline.evidence import Observation, judge_name, write_evidence
from medrepro.pipeline.judging import run_judge
from medrepro.pipeline.raters import panel_agreement
from schemas.judges import JUDGES, AgreementSettings, JudgedRatings
from stages.judges.measures import Item, against_people, rated_items

_CRITERIA = "It is hallucinated if it states anything that the reference contradicts or does not support."


def run(dataset: str, model: str) -> None:
    settings = AgreementSettings.read(paths.settings("agreement", model))
    items, out = rated_items(dataset, settings), paths.run_folder(JUDGES, dataset, model, "agreement")
    green = GreenJudge(read_prompt(paths.link("green-prompt", model).resolve())) if settings.green else None

    def programs(own: AgreementSettings) -> dict[tuple[str, str], Program[Verdict]]:
        ask = partial(_is_wrong, green or make_judge(own.model, own.judging))
        return {(item["item_id"], item["task"]): ask(item) for item in items}

    outcomes, rows, flagged = run_judge(settings, programs, out / "replies.parquet"), [], {}
    for item in items:
        item_id, end = item["item_id"], outcomes[item["item_id"], item["task"]]
        label, reason = (end.value.label, end.value.reason) if end.value else (None, end.error or "")
        flagged[item_id] = Observation("ok" if end.value else "failed", label, end.keys)
        verdicts = {"people_say_wrong": item["wrong"], "judge_says_wrong": label}
        rows.append({"item_id": item_id, **verdicts, "reason": reason, "reply_keys": end.keys})
    write_table(JudgedRatings, rows, out / "verdicts.parquet")
    numbers = [*against_people(items, flagged), *panel_agreement(out)]
    write_evidence(numbers, {item["item_id"]: item["group"] for item in items}, judge_name(settings.model), out)


def _is_wrong(judge: Judge | GreenJudge, item: Item) -> Program[Verdict]:
    """Ask about one item. GREEN has one prompt for both tasks."""
    reference, candidate = item["reference"], item["candidate"]
    if item["task"] == "answer" or isinstance(judge, GreenJudge):
        correct = yield from judge.answer(Question(item["question"], "open", {}, reference), candidate)
        return replace(correct, label=not correct.label)
    question = Question(item["question"], "open", {}, "See the reference.")
    return (yield from judge.passage(Passage("statement", _CRITERIA, question, reference, candidate, {}, ())))
