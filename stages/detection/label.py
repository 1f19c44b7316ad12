"""Label each greedy answer as hallucinated or not: by GREEN, or by the answer judge."""

from medrepro.files.tables import write_table
from medrepro.judges import make_judge
from medrepro.judges.base import cut_before_answer
from medrepro.judges.green import GreenJudge, read_prompt
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import read_cases
from schemas.detection import Labels, LabelSettings
from stages.detection.answers import read_answers


def run(dataset: str, model: str) -> None:
    settings = LabelSettings.read(paths.settings("label"))
    out = paths.detection(dataset, model, "label")
    cases = read_cases(dataset)
    answers = {
        i: branches["answer"][0] for i, branches in read_answers(paths.detection(dataset, model, "sample")).items()
    }
    if settings.green:
        judge = GreenJudge(read_prompt(paths.link("green-prompt").resolve())).answer
    else:
        judge = make_judge(settings.model, settings.judging).answer
    programs = {
        (i, "answer"): judge(cases[i].question, answer.text)
        for i, answer in answers.items()
        if answer.text and not (answer.truncated and cut_before_answer(cases[i].question, answer.text))
    }
    outcomes = run_programs(settings, programs, out / "replies.parquet", len(programs))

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
