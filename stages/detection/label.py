"""Label each greedy answer as hallucinated or not: by GREEN, or by the answer judge."""

from medrepro.calls.types import Program
from medrepro.files.tables import write_table
from medrepro.judges import make_judge
from medrepro.judges.base import Verdict, cut_before_answer
from medrepro.judges.green import GreenJudge, read_prompt
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task
from medrepro.pipeline.cases import read_cases
from medrepro.pipeline.judging import run_judge
from schemas.detection import Labels, LabelSettings
from stages.detection.answers import read_answers


def run(dataset: str, model: str) -> None:
    settings = LabelSettings.read(paths.settings("label"))
    out = paths.detection(dataset, model, "label")
    cases = read_cases(dataset)
    answers = {
        i: branches["answer"][0] for i, branches in read_answers(paths.detection(dataset, model, "sample")).items()
    }
    green = GreenJudge(read_prompt(paths.link("green-prompt").resolve())) if settings.green else None
    given = {
        i: answer.text
        for i, answer in answers.items()
        if answer.text and not (answer.truncated and cut_before_answer(cases[i].question, answer.text))
    }

    def programs(own: LabelSettings) -> dict[Task, Program[Verdict]]:
        judge = green or make_judge(own.model, own.judging)
        return {(i, "answer"): judge.answer(cases[i].question, text) for i, text in given.items()}

    outcomes = run_judge(settings, programs, out / "replies.parquet")

    rows = []
    for item_id, answer in answers.items():
        end = outcomes.get((item_id, "answer"))
        label: tuple[str, bool | None, str]
        if answer.text is None:
            label = "failed", None, "the answer's call failed"
        elif end is None:
            label = "unreadable", True, "cut off before an answer" if answer.text else "the answer is empty"
        elif (verdict := end.value) is None:
            label = "failed", None, end.error or ""
        else:
            label = "ok" if verdict.readable else "unreadable", not verdict.label, verdict.reason
        row = dict(zip(("status", "hallucinated", "reason"), label, strict=True))
        rows.append({**row, "item_id": item_id, "reply_keys": [answer.key, *(end.keys if end else [])]})
    write_table(Labels, rows, out / "labels.parquet")
