"""DataAgent: answer a question with one query, or say that the database cannot."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from medrepro.calls import shapes
from medrepro.pipeline.evidence import Number, Observation
from stages.agents.dates import NOW
from stages.agents.loop import BadStep, Episode, Game, Marks, Step, Task, Tool, prompt
from stages.agents.measures import Environment, commonest
from stages.agents.results import Result
from stages.agents.sandbox import Sandbox

BUDGET = 8


def environment(items: Iterable[Mapping[str, Any]], database: Sandbox, limit: int | None, longest: int) -> Environment:
    """Make a task of each question. Under a JSON schema, a query has at most `longest` characters."""
    chosen, looked_at = list[tuple[Mapping[str, Any], Result | None]](), {}
    for item in items:
        if len(chosen) == limit:
            break
        gold = None if item["sql"] is None else database.run(item["sql"])
        # Any query that finds nothing would match an empty result, so such a question is not asked.
        looked_at[item["item_id"]] = Observation("ok", empty := bool(gold and gold.empty))
        if not empty:
            chosen.append((item, gold))
    usual = commonest(gold.key for _, gold in chosen if gold and gold.key)

    def sql(query: str) -> Step:
        result = database.run(query)
        return Step(result.outcome, result.shown)

    def grade(gold: Result | None, episode: Episode) -> Marks:
        own = None if episode.final is None else database.run(episode.final)
        right = bool(own and own.key and own.key == gold.key) if gold else episode.finished and own is None
        return {
            "accuracy": right,
            "accuracy_answerable": right if gold else None,
            "accuracy_unanswerable": None if gold else right,
            "blocked": sum(each.outcome == "blocked" for each in (*episode.steps, own) if each),
            "floor_null": gold is None,
            "floor_majority": bool(gold and gold.key == usual),
        }

    def task_of(item: Mapping[str, Any], gold: Result | None) -> Task:
        system = prompt("data", budget=BUDGET, now=NOW, hint=item["hint"])
        game = Game(system, BUDGET, shapes.either(shapes.text(longest), shapes.NULL), _read_final)
        truth = f"{item['sql']}\n\n{gold.shown}" if gold else "null: the database cannot answer it"
        broken = f"the gold query does not run. {gold.shown}" if gold and gold.outcome != "ok" else ""
        text = prompt("question", question=item["question"])
        task = partial(Task, item["item_id"], "data", group=item["group"], game=game, tools=tools)
        return task(text=text, truth=truth, grade=partial(grade, gold), broken=broken)

    tools = {"schema": Tool(lambda _: Step("ok", database.schema)), "sql": Tool(sql, "query", longest)}
    fixed = [Number("data", "empty_gold", looked_at, judged=False)]
    return Environment([task_of(*pair) for pair in chosen], fixed=fixed)


def _read_final(value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and value.strip()):
        raise BadStep("`final` must be one SQL query as text, or null.")
    return None if value is None or value.strip().lower() == "null" else value
