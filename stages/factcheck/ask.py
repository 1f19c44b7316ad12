"""Have a model check a data set's texts under each strategy, and score its verdicts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from medrepro.answers import visible_text
from medrepro.calls.types import Program
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.evidence import Number, judge_name, total_tokens, write_evidence
from medrepro.retrieval import Index
from schemas.data import read_items
from schemas.factcheck import POOL, Checks, FactcheckSettings, Gathered
from schemas.results import FLOORS
from stages.factcheck import measures, panels, strategies
from stages.factcheck.asking import Asking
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
    settings, out = (
        FactcheckSettings.read(paths.settings("factcheck", model)),
        paths.factcheck(dataset, model, "factcheck"),
    )
    checks, rule = checked(dataset, settings, out)
    by_condition: dict[str, list[Check]] = {}
    for (_, condition), check in sorted(checks.items()):
        by_condition.setdefault(condition, []).append(check)
    write_table(Checks, (_row(condition, check) for (_, condition), check in checks.items()), out / "checks.parquet")
    matcher = judge_name(settings.judge.model) if settings.judge else rule
    clusters = {check.item.item_id: check.item.group for check in checks.values()}
    write_evidence(_numbers(by_condition, settings, None if rule else measures.NO_PLACES), clusters, matcher, out)


def checked(dataset: str, settings: FactcheckSettings, out: Path) -> tuple[dict[Task, Check], str | None]:
    """Makes all the calls. Also gives the matcher that needs no model."""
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
    """A strategy is given the text alone, never the item with its answer."""
    ask = Asking(item.text, settings.steps, settings.structured)
    strategy, waits = settings.steps.conditions.get(name, ("cot", 0))  # which is what the pool gets
    verdict: Verdict = yield from {
        "zero_shot": lambda: strategies.zero_shot(ask),
        "cot": lambda: strategies.cot(ask),
        "medprompt": lambda: strategies.medprompt(ask, examples, settings.seed),
        "rag": lambda: strategies.rag(ask, passages),
        "mad": lambda: panels.mad(ask),
        "mdagents": lambda: panels.mdagents(ask),
        "budget_forcing": lambda: strategies.budget_forcing(ask, waits, emulated=not settings.model.continues_replies),
    }[strategy]()
    read = total_tokens([reply.prompt_tokens for reply in ask.replies])
    written = total_tokens([reply.reply_tokens for reply in ask.replies])
    return Check(
        item,
        verdict,
        is_hit(item, verdict, rule) if rule else None,
        cost=Cost(len(ask.replies), read, written, any(reply.finish_reason == "length" for reply in ask.replies)),
        answer=visible_text(ask.replies[-1].text),
        examples=[example.item_id for example in examples if strategy == "medprompt"],
        passages=len(passages) if strategy == "rag" else 0,
    )


def _judged(checks: Mapping[Task, Check], settings: FactcheckSettings, out: Path) -> dict[Task, Check]:
    """The judge is asked only where a hit is possible: an erroneous text was flagged, and a place was named."""
    if not (judge := settings.judge):
        return {}
    programs = {
        task: same_error(check.item, check.verdict, judge.judging, structured=settings.structured)
        for task, check in checks.items()
        if check.item.span and check.verdict and check.flagged and check.verdict.place != ""
    }
    outcomes = run_programs(judge, programs, out / "judge-replies.parquet", len(programs))
    return {
        task: replace(checks[task], hit=end.value, by_rule=checks[task].hit, judge_keys=end.keys)
        for task, end in outcomes.items()
    }


def _numbers(checks: Mapping[str, list[Check]], settings: FactcheckSettings, no_places: str | None) -> Iterator[Number]:
    for name in settings.steps.conditions:
        yield from measures.quality(name, checks[name], no_places).values()
        yield from measures.slices(name, checks[name], no_places)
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
