"""Put a data set's questions to a model, or take its replies from a file, and score them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from medrepro.calls.driver import Outcome
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Program, Reply, Request
from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from medrepro.judges import make_judge
from medrepro.judges.base import Verdict
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.evidence import Number, judge_name, write_evidence
from medrepro.pipeline.imported import import_replies
from medrepro.pipeline.judging import run_judge
from medrepro.pipeline.raters import panel_agreement
from schemas.protocol import JudgeSettings
from schemas.qa import BASELINE, NO_IMAGE, SHUFFLED, Answers, Asking, QaParams, QaSettings, Scoring
from stages.qa import measures
from stages.qa.items import Item, other_order, reordered, tested_items
from stages.qa.reading import Answer, read_answer, read_by_rule
from stages.qa.walk import walk

prompt = Prompts("stages/qa/prompts")


def run(dataset: str, model: str) -> None:
    settings, out = QaSettings.read(paths.settings("qa", model)), paths.qa(dataset, model, "qa")
    answers = answered(dataset, settings, out)
    rows = (_row(condition, answer) for (_, condition), answer in answers.items())
    write_table(Answers, rows, out / "answers.parquet")
    clusters = {answer.item.item_id: answer.item.group for answer in answers.values()}
    judge = judge_name(settings.judge.model) if settings.judge else None
    write_evidence([*_numbers(answers, settings), *panel_agreement(out)], clusters, judge, out, QaParams.headlines)


def answered(dataset: str, settings: QaSettings, out: Path) -> dict[Task, Answer]:
    """Get every reply, read it, and have the judge mark the open answers."""
    items = tested_items(dataset, settings.split, settings.limit, settings.seed)
    if not settings.judge and (count := sum(item.question.kind == "open" for item in items)):
        raise MedreproError(f"{dataset} has {count:,} open questions. Name a model to mark them under qa.judge.")
    trials = dict(_trials(items, settings))
    if settings.asking is None:
        found = import_replies(settings, [item.item_id for item in items], BASELINE, out)
        outcomes = {(item_id, BASELINE): end for item_id, end in found.items()}
    else:
        programs = {task: _ask(*trial, settings.asking) for task, trial in trials.items()}
        outcomes = run_programs(settings, programs, out / "replies.parquet", len(programs))
    answers = {task: _read(*trial, outcomes[task], settings) for task, trial in trials.items()}
    return answers | _judged(answers, settings, out)


def _trials(items: Sequence[Item], settings: QaSettings) -> Iterator[tuple[Task, tuple[Item, str | None]]]:
    """Yield each item as it is shown, with the order of its options if that is not their own."""
    for item in items:
        blind = replace(item, pictures=())
        shown = item if settings.model.sees_images else blind
        yield (item.item_id, BASELINE), (shown, None)
        if settings.asking is None:
            continue
        if settings.asking.controls.no_image and shown.pictures:
            yield (item.item_id, NO_IMAGE), (blind, None)
        if settings.asking.controls.shuffled and (order := other_order(item, settings.seed)):
            yield (item.item_id, SHUFFLED), (shown, order)


def _ask(item: Item, order: str | None, asking: Asking) -> Program[Reply]:
    question = reordered(item.question, order) if order else item.question
    context = item.context if asking.context else ""
    text = prompt("question", question=question, context=context, reasoning=asking.prompt == "reasoning")
    return (yield Request((Message("user", (*item.pictures, text)),), Decoding(0.0, 1.0, asking.token_limit), "qa"))


def _read(item: Item, order: str | None, end: Outcome[Reply], settings: QaSettings) -> Answer:
    imported, scoring = settings.model.is_imported, settings.as_published
    if (reply := end.value) is None:
        status, correct = ("unreadable", False) if settings.model.missing == "wrong" else ("failed", None)
        return Answer(item=item, status=status, correct=correct, order=order, missing=imported, reply_keys=end.keys)
    question = reordered(item.question, order) if order else item.question
    given = read_answer(question, reply, reasoning=not settings.asking or settings.asking.prompt == "reasoning")
    if given and order:
        given = order[list(question.options).index(given)]
    rule = scoring.reader if scoring and not order and question.kind != "open" else None
    return Answer(
        item=item,
        status="ok" if given else "unreadable",
        given=given,
        correct=given == item.question.answer,
        order=order,
        truncated=reply.finish_reason == "length",
        as_published=read_by_rule(rule, question, reply.text) if rule else None,
        reply_keys=end.keys,
    )


def _judged(answers: Mapping[Task, Answer], settings: QaSettings, out: Path) -> dict[Task, Answer]:
    given = {task: a.given for task, a in answers.items() if a.given and a.item.question.kind == "open"}
    if not (settings.judge and given):
        return {}

    def programs(own: JudgeSettings) -> dict[Task, Program[Verdict]]:
        judge = make_judge(own.model, own.judging)
        return {task: judge.answer(answers[task].item.question, text) for task, text in given.items()}

    outcomes = run_judge(settings.judge, programs, out / "judge-replies.parquet")
    return {
        task: replace(answers[task], correct=end.value.label if end.value else None, judge_keys=end.keys)
        for task, end in outcomes.items()
    }


def _numbers(answers: Mapping[Task, Answer], settings: QaSettings) -> Iterator[Number]:
    def under(condition: str) -> list[Answer]:
        return [answer for (_, own), answer in answers.items() if own == condition]

    baseline = under(BASELINE)
    yield from measures.quality(BASELINE, baseline)
    yield from measures.readability(BASELINE, baseline, imported=settings.model.is_imported)
    for condition in (NO_IMAGE, SHUFFLED):
        if some := under(condition):
            yield from measures.control(condition, some, baseline)
    if settings.as_published:
        ours = Scoring(denominator="all" if settings.model.missing == "wrong" else "replied")
        yield from walk(baseline, settings.as_published, ours)


def _row(condition: str, answer: Answer) -> dict[str, object]:
    keys = [*answer.reply_keys, *answer.judge_keys]
    return vars(answer) | {"item_id": answer.item.item_id, "condition": condition, "reply_keys": keys}
