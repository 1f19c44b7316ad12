"""The definitions in glossary.csv, for the page and the manual.

After editing that table, run `python -m reports.glossary > docs/glossary.md`.
"""

import csv
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from medrepro.files.resources import resource

SCOPES = {
    "word": "Words",
    "term": "Statistical and technical terms",
    "shared": "Metrics of several protocols",
    "qa": "Question answering",
    "stagewise": "Stage-wise diagnosis",
    "detection": "Hallucination detection",
    "detector": "Detectors and their controls",
    "traps": "Traps",
    "factcheck": "Fact-checking",
    "dialogue": "Stress dialogues",
    "agents": "Agents",
    "judges": "The judges",
    "profile": "Capability profile",
    "suffix": "Endings of any metric",
}
SHARES = 'A metric that describes a group, such as "Replies that were cut short", is the share of that group.'
_SHIPPED = {*SCOPES, "finetune"} - {"word", "term", "shared", "detector", "suffix"}


class Definition(NamedTuple):
    scope: str
    keys: str  # patterns of a metric or of condition/metric, with spaces between; `*_x` is an ending
    name: str
    meaning: str


@cache
def definitions(*scopes: str) -> list[Definition]:
    """List the definitions of these scopes, in that order."""
    with resource("reports/glossary.csv").open(encoding="utf-8", newline="") as file:
        rows = [Definition(**row) for row in csv.DictReader(file)]
    return [row for scope in scopes for row in rows if row.scope == scope]


def term(name: str) -> Definition:
    return next(each for each in definitions(*SCOPES) if each.name == name)


@cache
def of_metric(protocol: str, condition: str, metric: str) -> tuple[Definition, ...]:
    """Define a metric, then each of its endings. A study's own protocol gets none, whatever it calls its metrics."""
    known = definitions(protocol, "shared") if protocol in _SHIPPED else []
    for each in known:
        keys = (key if "/" in key else f"*/{key}" for key in each.keys.split() if not key.startswith("*"))
        if any(fnmatchcase(f"{condition}/{metric}", key) for key in keys):
            return (each,)
    for ending in _endings(metric, known):
        if stem := of_metric(protocol, condition, metric.removesuffix(ending.keys[1:])):
            return (*stem, ending)
    return ()


def of_number(number_id: str, ids: Collection[str], contrasts: Collection[str] = ()) -> tuple[Definition, ...]:
    """Define the metric of one of these ids, then what was done to it. Return nothing if it has no definition."""
    protocol, model, _, condition, metric = number_id.split("/")
    for ending in _endings(metric, definitions("suffix")):
        if (stem := number_id.removesuffix(ending.keys[1:])) in ids:  # or it is only the end of a slice's value
            return (*found, ending) if (found := of_number(stem, ids, contrasts)) else ()
    if not (found := of_metric(protocol, condition, metric.partition(".")[0])):
        return ()
    found += (term("Slice"),) if "." in metric else ()
    return (*found, term("Contrast")) if model in contrasts else found


def of_detector(number_id: str) -> tuple[Definition, ...]:
    protocol, _, _, condition, _ = number_id.split("/")
    return tuple(each for each in definitions("detector") if (protocol, condition) == ("detection", each.keys))


def name_of(parts: Iterable[Definition]) -> str:
    return ", ".join(each.name.lower() if each.scope == "word" else each.name for each in parts)


def _endings(metric: str, among: Iterable[Definition]) -> list[Definition]:
    """List the endings that a metric's name has, the longest first."""
    found = (each for each in among if each.keys.startswith("*") and metric.endswith(each.keys[1:]))
    return sorted(found, key=lambda each: -len(each.keys))


def manual_page() -> str:
    lines = [
        "# Glossary\n",
        "<!-- Made from reports/glossary.csv: python -m reports.glossary > docs/glossary.md -->\n",
        f"The report shows these same definitions.\n{SHARES}",
        "A number's id is `protocol/model/dataset/condition/metric`. In a metric's id, `*` stands for any text.",
    ]
    for scope, title in SCOPES.items():
        lines.append(f"\n## {title}\n")
        for each in definitions(scope):
            keys = ", ".join(f"`{key}`" for key in each.keys.split())
            lines.append(f"- **{each.name}**{f' ({keys})' if keys else ''}: {each.meaning}")
    return "\n".join(lines)


if __name__ == "__main__":
    print(manual_page())
