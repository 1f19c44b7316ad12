"""Put a model in the environments that a data set's kind gives, and mark its episodes."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from medrepro.calls.driver import Outcome
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import text_split
from medrepro.pipeline.evidence import Number, judge_name, write_evidence
from medrepro.pipeline.raters import panel_agreement
from schemas.agents import AgentSettings, AgentsParams, Episodes
from schemas.data import Manifest
from schemas.text_items.tasks import Corpus, Database, read_beside
from stages.agents import case_tables, data, planted, rag, research, safety
from stages.agents.library import Library
from stages.agents.loop import Episode, Marks, Task, play
from stages.agents.measures import Environment, Played
from stages.agents.sandbox import Sandbox

# Characters of a query under a schema. The questions on cases need few, and a small model writes until it is stopped.
_SHORT_QUERY, _LONG_QUERY = 240, 3000


def run(dataset: str, model: str) -> None:
    settings = AgentSettings.read(paths.settings("agents", model))
    out = paths.agents(dataset, model, "agents")
    items = text_split(dataset, settings.split, settings.seed, key="agents.split")
    with ExitStack() as databases:
        environments = _environments(paths.DATA / dataset, items, settings, out, databases)
        tasks = [task for environment in environments for task in environment.tasks]
        programs = {(task.item_id, task.condition): play(task, settings) for task in tasks}
        outcomes = run_programs(settings, programs, out / "replies.parquet", sum(task.game.budget for task in tasks))

    rows, numbers = list[dict[str, Any]](), list[Number]()
    for environment in environments:
        played = environment.review([_played(t, outcomes[t.item_id, t.condition]) for t in environment.tasks])
        rows += map(_row, played)
        numbers += [*environment.measure(played), *environment.fixed]
    numbers += panel_agreement(out)
    write_table(Episodes, rows, out / "episodes.parquet")
    clusters = {item["item_id"]: item["group"] for item in items} | {task.item_id: task.group for task in tasks}
    write_evidence(
        numbers, clusters, judge_name(settings.judge.model) if settings.judge else None, out, AgentsParams.headlines
    )


def _environments(
    folder: Path, items: list[dict[str, Any]], settings: AgentSettings, out: Path, databases: ExitStack
) -> list[Environment]:
    """Build the environments for this kind of data. `limit` cuts the tasks, never the database or corpus."""
    kind, limit, seed = Manifest.read(folder / "manifest.json").terms.kind, settings.limit, settings.seed
    if kind == "requests":
        return [safety.environment(items, limit, settings.judge, out)]
    if kind == "studies":
        library = Library(read_beside(Corpus, folder, items))
        return [rag.environment(items[:limit], library), research.environment(items, library, limit, seed)]
    columns = read_beside(Database, folder, items) if kind == "queries" else case_tables.database(items)
    database = databases.enter_context(closing(Sandbox(columns)))
    if kind == "queries":
        return [data.environment(items, database, limit, _LONG_QUERY)]
    questions = case_tables.questions(items, seed)
    return [data.environment(questions, database, limit, _SHORT_QUERY), planted.environment(items[:limit], seed)]


def _played(task: Task, end: Outcome[tuple[Episode, Marks]]) -> Played:
    if end.value is None:
        return Played(task, Episode(), task.grade(Episode()), reply_keys=end.keys, failed=True, note=end.error or "")
    return Played(task, *end.value, reply_keys=end.keys)


def _row(played: Played) -> dict[str, Any]:
    task, steps = played.task, played.episode.steps
    marks = {name: mark for name, mark in played.marks.items() if mark is not None and not played.failed}
    return {
        "item_id": task.item_id,
        "condition": task.condition,
        "task": task.text,
        "truth": task.truth,
        "budget": task.game.budget,
        "ending": {"ok": "final", "unreadable": "out_of_steps", "failed": "failed"}[played.status],
        "replies": [step.reply for step in steps],
        "outcomes": [step.outcome for step in steps],
        "results": [step.result for step in steps],
        "marks": json.dumps(marks),
        "note": played.note,
        "reply_keys": played.reply_keys,
    }
