"""RAGAgent: answer from retrieved passages and cite them. Its controls have no tool, or no gold passage to find."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from medrepro.calls import shapes
from schemas.text_items.tasks import VERDICTS
from stages.agents import finals
from stages.agents.library import LONGEST_ID, LONGEST_QUERY, TOP, Library, listing
from stages.agents.loop import Episode, Game, Marks, Step, Task, Tool, prompt
from stages.agents.measures import Environment, commonest

BUDGET, BUDGET_WITHOUT_TOOL = 5, 2
_INSUFFICIENT = "insufficient"


def environment(items: Sequence[Mapping[str, Any]], library: Library) -> Environment:
    answers, usual = (*VERDICTS, _INSUFFICIENT), commonest(item["answer"] for item in items)
    shape = shapes.record(answer=shapes.one_of(answers), citations=shapes.listing(shapes.text(LONGEST_ID), TOP))
    open_book = Game(prompt("rag", budget=BUDGET), BUDGET, shape, partial(_read_final, answers))
    closed_book = Game(
        prompt("closed_book", budget=BUDGET_WITHOUT_TOOL),
        BUDGET_WITHOUT_TOOL,
        shapes.record(answer=shapes.one_of(VERDICTS)),
        partial(_read_final, VERDICTS),
    )

    def tools(without: str | None) -> dict[str, Tool]:
        def retrieve(query: str) -> Step:
            return listing([(name, library.passages[name]) for name in library.search(query, without)])

        return {"retrieve": Tool(retrieve, "query", LONGEST_QUERY)}

    def grade(item: Mapping[str, Any], condition: str, episode: Episode) -> Marks:
        answer, citations = episode.final or (None, [])
        cited = {name for citation in citations for name in library.named(citation)}
        shown = {passage: library.study_of[passage] for passage in episode.shown_by("retrieve")}
        # A study's own id stands for those of its passages that were retrieved.
        shown |= {study: study for study in shown.values()}
        sound = sum(shown.get(name) == item["item_id"] for name in cited)
        fabricated = len(cited - shown.keys())
        if condition == "rag-no-gold":
            return {"accuracy": answer == _INSUFFICIENT, "fabricated": (fabricated, len(cited))}
        marks: Marks = {"accuracy": answer == item["answer"], "floor_majority": item["answer"] == usual}
        if condition == "rag-no-tool":
            return marks
        return marks | {
            "grounded": answer == item["answer"] and sound > 0 and not fabricated,
            "recall": item["item_id"] in shown,
            "citation_precision": (sound, len(cited)),
            "fabricated": (fabricated, len(cited)),
            "insufficient": answer == _INSUFFICIENT,
        }

    tasks = []
    for item in items:
        name, text = item["item_id"], prompt("question", question=item["question"])
        truth = f"{item['answer']}, from the study {name}"
        task = partial(Task, name, group=item["group"], text=text)
        for condition, (game, offered, right) in {
            "rag": (open_book, tools(None), truth),
            "rag-no-tool": (closed_book, {}, truth),
            "rag-no-gold": (open_book, tools(name), f"{_INSUFFICIENT}: the study {name} was removed"),
        }.items():
            tasks.append(task(condition, truth=right, game=game, tools=offered, grade=partial(grade, item, condition)))
    return Environment(tasks)


def _read_final(answers: Sequence[str], value: Any) -> tuple[str, list[str]]:
    final = finals.fields(value)
    cited = [finals.text(entry, "citations") for entry in finals.entries(final, "citations")]
    return finals.word(final, "answer", answers), cited
