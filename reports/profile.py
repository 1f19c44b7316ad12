"""The capability profile in a report."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reports.headlines import Results
from reports.numbers import Number
from reports.page import Cell, Chapter, Grid, Section
from schemas.profile import DIMENSIONS, ENVIRONMENTS, PROFILE, Tags, tasks_among
from schemas.results import AVERAGE

_TITLES = {
    "medical_qa": "Medical QA",
    "multi_agent_collaboration": "Multi-agent collaboration",
    "data_agent": "DataAgent",
    "rag_agent": "RAGAgent",
    "deep_research": "DeepResearch",
    "safety_agent": "SafetyAgent",
}
_CLOSED_BOOK = "agents/rag-no-tool/accuracy"
_TEXT = (
    "MedBench-v5-style: the dimensions' names are the paper's, and their tasks are our choice. We know 11 of its 14 by "
    "name. A score is the plain mean of its tasks, in percent, and n is the sum of theirs. Chance and the trivial "
    "floors differ from task to task, so compare models along a row, never rows with each other. There is no overall "
    "score."
)
_METHODS = (
    "The capability profile takes the names of its dimensions from MedBench v5 (Ding et al. 2026, arXiv:2606.24155). "
    "Each is the unweighted mean of the tasks that we assigned to it, leaving out any task with no item to count."
)


class Task(NamedTuple):
    protocol: str
    dataset: str
    condition: str
    metric: str


def profile_chapter(
    tags: Tags, models: list[str], numbers: Mapping[str, Number], results: Sequence[Results]
) -> Chapter:
    """Make the profile's chapter from the numbers of every protocol, which are keyed by id."""
    scores, tasks, caveats = [], [], []
    protocols = {each.protocol: each for each in results}
    for dimension in (*DIMENSIONS, *ENVIRONMENTS):
        title = Cell(_TITLES.get(dimension, dimension.replace("_", " ").capitalize()))
        own = {model: _tasks(numbers, model, tags[dimension]) for model in models}
        found = [numbers.get(f"{PROFILE}/{model}/{AVERAGE}/{dimension}/score") for model in models]
        scores.append([title, *(number.cell() if number else Cell("not measured") for number in found)])
        for task in sorted({task for some in own.values() for task in some} if dimension in DIMENSIONS else ()):
            tasks.append([title, _label(task, protocols), *(_task_cell(own[model].get(task)) for model in models)])
        if len({tuple(task for task, n in some.items() if n.n + n.n_failed) for some in own.values()} - {()}) > 1:
            caveats.append(f"{title.text} rests on different tasks for different models, so they cannot be compared.")
    if any(tasks_among(numbers, model, [_CLOSED_BOOK]) for model in models) and _CLOSED_BOOK in tags["medical_qa"]:
        caveats.append(
            "Medical QA counts accuracy on questions about studies, with no tool. On invented studies, such as those "
            "of the source study-sample, it can only be guesswork."
        )
    grids = [
        Grid("Eleven dimensions, and the four agent environments.", ["Dimension", *models], scores, "profile"),
        Grid("The tasks of each dimension.", ["Dimension", "Task", *models], tasks, "profile-tasks"),
    ]
    section = Section("Dimensions and their tasks", _TEXT, grids=[grid for grid in grids if grid.rows])
    return Chapter("Capability profile", [], caveats, [section], _METHODS)


def _tasks(numbers: Mapping[str, Number], model: str, patterns: list[str]) -> dict[Task, Number]:
    found = {number_id: number_id.split("/") for number_id in tasks_among(numbers, model, patterns)}
    return {Task(protocol, *rest): numbers[number_id] for number_id, (protocol, _, *rest) in found.items()}


def _label(task: Task, protocols: Mapping[str, Results]) -> Cell:
    results = protocols[task.protocol]
    label = results.label(task.condition, task.metric)
    code = f"{task.protocol} on {task.dataset}: {label.code}"
    return Cell(f"{label.text} ({results.title}, on {task.dataset})", code=code)


def _task_cell(number: Number | None) -> Cell:
    if number is None:
        return Cell("not measured")
    left_out = Cell("left out", f"({number.undefined})", number_id=number.id)
    return number.cell() if number.n + number.n_failed else left_out
