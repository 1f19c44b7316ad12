"""Have a model check a data set's texts under each strategy, and score its verdicts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from medrepro.answers import visible_text
from medrepro.calls.types import Program
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.evidence import Number, judge_name, total_tokens, write_evidence
from medrepro.pipeline.judging import run_judge
from medrepro.pipeline.raters import panel_agreement
from medrepro.retrieval import Index
from schemas.data import read_items
from schemas.factcheck import POOL, Checks, FactcheckSettings, Gathered
from schemas.results import FLOORS
from stages.factcheck import measures, panels, strategies
from stages.factcheck.checker import Checker
from stages.factcheck.imported import imported_checks, official_numbers
from stages.factcheck.judging import same_error
from stages.factcheck.matching import is_hit, rule_for
from stages.factcheck.measures import Check, Cost
from stages.factcheck.strategies import Example
from stages.factcheck.texts import Item, Verdict, item_of

_MOST_CALLS = {"zero_shot": 1, "cot": 1, "rag": 1, "mdagents": 11, POOL: 1}


def most_calls(condition: str, settings: FactcheckSettings) -> int:
    steps = settings.steps
    known = _MOST_CALLS | {"medprompt": steps.votes, "mad": 3 * steps.rounds}
    return known.get(condition) or steps.conditions[condition][1] + 2


def run(dataset: str, model: str) -> None:
    settings = FactcheckSettings.read(paths.settings("factcheck", model))
    out = paths.factcheck(dataset, model, "factcheck")
    checks, rule = checked(dataset, settings, out)
    by_condition: dict[str, list[Check]] = {}
    for (_, condition), check in sorted(checks.items()):
        by_condition.setdefault(condition, []).append(check)
    write_table(Checks, (_row(condition, check) for (_, condition), check in checks.items()), out / "checks.parquet")
    matcher = judge_name(settings.judge.model) if settings.judge else rule
    clusters = {check.item.item_id: check.item.group for check in checks.values()}
    numbers = [*_numbers(by_condition, settings, None if rule else measures.NO_PLACES), *panel_agreement(out)]
    write_evidence(numbers, clusters, matcher, out)


def checked(dataset: str, settings: FactcheckSettings, out: Path) -> tuple[dict[Task, Check], str | None]:
    """Run every strategy and the judge. Return the checks, and the name of the rule that matches places."""
    gathered = read_table(Gathered, paths.factcheck(dataset, FLOORS, "gather") / "gathered.parquet")
    items = {row["item_id"]: item_of(row) for row in read_items(paths.DATA / dataset).iter_rows(named=True)}
    tested, pool = ([items[name] for name in gathered.filter(use=use)["item_id"]] for use in ("test", "pool"))
    passages, rule = dict(gathered.select("item_id", "passages").iter_rows()), rule_for(tested, settings.matcher)

    def run_all(some: Iterable[Item], conditions: Iterable[str], record: str) -> dict[Task, Check]:
        programs = {
            (item.item_id, name): _check(item, name, settings, rule, passages[item.item_id], near.get(item.item_id, []))
            for item in some
            for name in conditions
        }
        outcomes = run_programs(settings, programs, out / record, sum(most_calls(c, settings) for _, c in programs))
        return {
            task: replace(end.value or Check(items[task[0]], None, None), reply_keys=end.keys)
            for task, end in outcomes.items()
        }

    if settings.model.is_imported:
        checks = imported_checks(dataset, tested, settings, rule, out)
        return checks | _judged(checks, settings, out), rule
    near: dict[str, list[Example]] = {}
    tried = run_all(pool, [POOL], "pool-replies.parquet") if pool else {}
    near |= _nearest(tested, tried.values(), settings.steps.examples)
    checks = run_all(tested, settings.steps.conditions, "test-replies.parquet")
    return tried | checks | _judged(checks, settings, out), rule


def _nearest(tested: list[Item], tried: Iterable[Check], count: int) -> dict[str, list[Example]]:
    kept = {c.item.item_id: Example(c.item.item_id, c.item.text, c.answer) for c in tried if c.is_right}
    index = Index({name: example.text.body for name, example in kept.items()})
    return {item.item_id: [kept[name] for name in index.top(item.text.body, count)] for item in tested}


def _check(
    item: Item, name: str, settings: FactcheckSettings, rule: str | None, passages: list[str], examples: list[Example]
) -> Program[Check]:
    """Run one strategy on one item. The strategy is given only the text, never the answer."""
    checker = Checker(item.text, settings.steps, settings.structured)
    strategy, waits = settings.steps.conditions.get(name, ("cot", 0))  # the pool is checked by chain of thought
    emulated = not settings.model.continues_replies
    verdict: Verdict = yield from {
        "zero_shot": lambda: strategies.zero_shot(checker),
        "cot": lambda: strategies.cot(checker),
        "medprompt": lambda: strategies.medprompt(checker, examples, settings.seed),
        "rag": lambda: strategies.rag(checker, passages),
        "mad": lambda: panels.mad(checker),
        "mdagents": lambda: panels.mdagents(checker),
        "budget_forcing": lambda: strategies.budget_forcing(checker, waits, emulated=emulated),
    }[strategy]()
    read = total_tokens([reply.prompt_tokens for reply in checker.replies])
    written = total_tokens([reply.reply_tokens for reply in checker.replies])
    truncated = any(reply.finish_reason == "length" for reply in checker.replies)
    return Check(
        item,
        verdict,
        is_hit(item, verdict, rule) if rule else None,
        cost=Cost(len(checker.replies), read, written, truncated),
        answer=visible_text(checker.replies[-1].text),
        examples=[example.item_id for example in examples if strategy == "medprompt"],
        passages=len(passages) if strategy == "rag" else 0,
    )


def _judged(checks: Mapping[Task, Check], settings: FactcheckSettings, out: Path) -> dict[Task, Check]:
    """Ask the judge about each check that flagged an erroneous text and named a place."""
    if not (judge := settings.judge):
        return {}
    asked = {
        task: partial(same_error, check.item, check.verdict, judge.judging, structured=settings.structured)
        for task, check in checks.items()
        if check.item.span and check.verdict and check.flagged and check.verdict.place != ""
    }
    outcomes = run_judge(judge, lambda _: {task: ask() for task, ask in asked.items()}, out / "judge-replies.parquet")
    return {
        task: replace(
            checks[task], hit=end.value.label if end.value else None, by_rule=checks[task].hit, judge_keys=end.keys
        )
        for task, end in outcomes.items()
    }


def _numbers(checks: Mapping[str, list[Check]], settings: FactcheckSettings, no_places: str | None) -> Iterator[Number]:
    for name in settings.steps.conditions:
        yield from measures.quality(name, checks[name], no_places).values()
        yield from measures.slices(name, checks[name], no_places)
        if settings.model.is_imported:
            yield from official_numbers(checks[name])
        else:
            yield from measures.costs(name, checks[name])
        if name != "zero_shot" and "zero_shot" in checks:
            yield from measures.against_zero_shot(name, checks[name], checks["zero_shot"])
        if settings.judge:
            yield measures.agreement(name, checks[name])
    if "rag" in checks:
        yield measures.of_rag(checks["rag"])
    if POOL in checks:
        yield from measures.of_medprompt(checks["medprompt"], checks[POOL])


def _row(condition: str, check: Check) -> dict[str, object]:
    said = {name: getattr(check.verdict, name, None) for name in ("flagged", "sentence_id", "span", "correction")}
    about = {"item_id": check.item.item_id, "condition": condition, "status": check.status, "hit": check.hit}
    return about | said | {"examples": check.examples, "reply_keys": [*check.reply_keys, *check.judge_keys]}
