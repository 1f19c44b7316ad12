"""DeepResearch: a brief of four questions, each to be answered with its study and a quote from it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from medrepro.calls import shapes
from medrepro.pipeline.evidence import Number, Observation
from medrepro.retrieval import terms
from schemas.data import in_sample_order
from schemas.text_items.tasks import VERDICTS
from stages.agents import finals
from stages.agents.library import LONGEST_ID, LONGEST_QUERY, Library, bare_id, listing
from stages.agents.loop import BadStep, Episode, Game, Marks, Step, Task, Tool, prompt
from stages.agents.measures import Environment, commonest

Item = Mapping[str, Any]

BUDGET, QUESTIONS = 20, 4
_SNIPPET, _LONGEST_TEXT = 120, 200
_FEWEST_WORDS = 5  # of a quote


class _Finding(NamedTuple):
    verdict: str
    study: str
    quote: str


def briefs(items: Sequence[Item]) -> Iterator[tuple[str, list[Item]]]:
    """Group the questions into briefs that share a topic, rarest topic first. No question is used twice."""
    by_topic, used = defaultdict(list), set[str]()
    for item in items:
        for topic in set(item["topics"]):
            by_topic[topic].append(item)
    for topic in sorted(by_topic, key=lambda topic: (len(by_topic[topic]), topic)):
        free = [item for item in by_topic[topic] if item["item_id"] not in used]
        for end in range(QUESTIONS, len(free) + 1, QUESTIONS):
            used.update(item["item_id"] for item in free[end - QUESTIONS : end])
            yield topic, free[end - QUESTIONS : end]


def environment(items: Sequence[Item], library: Library, limit: int | None, seed: int) -> Environment:
    every = {f"brief-{own[0]['item_id']}": (topic, own) for topic, own in briefs(items)}
    joined = {item["item_id"] for _, own in every.values() for item in own}
    left_over = {item["item_id"]: Observation("ok", item["item_id"] not in joined) for item in items}
    fixed = [Number("research", "left_over", left_over, judged=False)]
    if not every:
        why = f"no {QUESTIONS} questions share a topic"
        return Environment([], fixed=[*fixed, Number("research", "grounded", judged=False, undefined=why)])
    chosen = {name: every[name] for name in in_sample_order(every, seed)[:limit]}
    usual = commonest(item["answer"] for _, own in chosen.values() for item in own)

    def retrieve(query: str) -> Step:
        best = dict[str, str]()
        for name in library.search(query):
            best.setdefault(library.study_of[name], library.passages[name])
        return listing([(study, _snippet(text)) for study, text in best.items()])

    def read(given: str) -> Step:
        text = library.text(study := bare_id(given))
        return listing([(study, text)]) if text else Step("error", "Error: no study has that id.")

    def grade(own: list[Item], episode: Episode) -> Marks:
        opened, findings = episode.shown_by("read"), episode.final or []
        checks, cited = [], set[str]()
        for item, finding in zip(own, findings, strict=False):
            cited |= (named := library.named(finding.study))
            quoted = any(_stands_in(finding.quote, library.text(study)) for study in named & opened)
            checks.append((finding.verdict == item["answer"], named == {item["item_id"]}, quoted))
        return {
            "grounded": sum(map(all, checks)) / QUESTIONS,
            "accuracy": sum(right for right, _, _ in checks) / QUESTIONS,
            "sourced": sum(sourced for _, sourced, _ in checks) / QUESTIONS,
            "quoted": sum(quoted for _, _, quoted in checks) / QUESTIONS,
            "recall": sum(item["item_id"] in opened for item in own) / QUESTIONS,
            "fabricated": (len(cited - episode.shown_by("retrieve", "read")), len(cited)),
            "floor_majority": sum(item["answer"] == usual for item in own) / QUESTIONS,
        }

    finding = shapes.record(
        verdict=shapes.one_of(VERDICTS), study=shapes.text(LONGEST_ID), quote=shapes.text(_LONGEST_TEXT)
    )
    shape = shapes.record(summary=shapes.text(_LONGEST_TEXT), findings=shapes.listing(finding, QUESTIONS, QUESTIONS))
    game = Game(prompt("research", budget=BUDGET, fewest_words=_FEWEST_WORDS), BUDGET, shape, _read_final)
    tools = {"retrieve": Tool(retrieve, "query", LONGEST_QUERY), "read": Tool(read, "study", LONGEST_ID)}
    tasks = []
    for name, (topic, own) in chosen.items():
        text = prompt("brief", topic=topic, questions=[item["question"] for item in own])
        truth = "\n".join(f"{n}. {item['answer']}, from the study {item['item_id']}" for n, item in enumerate(own, 1))
        mark = partial(grade, own)
        tasks.append(Task(name, "research", group=name, text=text, truth=truth, game=game, tools=tools, grade=mark))
    return Environment(tasks, fixed=fixed)


def _snippet(text: str) -> str:
    return f"{text[:_SNIPPET]}..." if len(text) > _SNIPPET else text


def _stands_in(quote: str, study: str) -> bool:
    def plain(text: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

    quote = plain(quote).strip("\"'“”‘’. ")
    return len(terms(quote)) >= _FEWEST_WORDS and quote in plain(study)


def _read_final(value: Any) -> list[_Finding]:
    found = [finals.fields(entry, "findings") for entry in finals.entries(finals.fields(value), "findings")]
    if len(found) != QUESTIONS:  # or they could not be matched to the questions
        raise BadStep(f"`findings` must have {QUESTIONS} entries, in the order of the questions.")
    return [
        _Finding(
            finals.word(entry, "verdict", VERDICTS),
            finals.text(entry.get("study"), "study"),
            finals.text(entry.get("quote"), "quote"),
        )
        for entry in found
    ]
