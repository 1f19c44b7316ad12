"""The rules that were tried for the NLI judge, on the half `dev`. Run it in a study `judges` that has been run.

Each pair goes through the study's reply store, so no pair is scored twice.
"""

import argparse
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from medrepro.calls.driver import Driver
from medrepro.calls.progress import Progress
from medrepro.calls.question import Question
from medrepro.calls.store import open_store
from medrepro.calls.types import Program, Reply
from medrepro.engines import load_engine
from medrepro.engines.pins import identity, resolve
from medrepro.judges.base import Passage
from medrepro.judges.matching import states, windows
from medrepro.judges.nli import NliJudge, as_statement, relation
from medrepro.judges.support import SupportJudge, nearest
from medrepro.pipeline import paths
from medrepro.pipeline.cases import text_split
from medrepro.study.protocols import read_params

Item = Mapping[str, Any]
Pairs = Callable[[str, str, str], list[tuple[str, str]]]  # from the question, the reference and the candidate


def shipped(judge: NliJudge, item: Item) -> Program[bool]:
    """Say whether the judge calls the item wrong."""
    question = Question(item["question"], "open", {}, item["reference"])
    if item["task"] == "answer":
        return not (yield from judge.answer(question, item["candidate"])).label
    return (yield from judge.passage(Passage("", "", question, item["reference"], item["candidate"], {}, ()))).label


def unless_entailed(pairs: Pairs, item: Item) -> Program[bool]:
    """Call the item wrong unless it is an answer that states the true one, or one of its pairs is an entailment."""
    if item["task"] == "answer" and states(item["candidate"], item["reference"]):
        return False
    for pair in pairs(item["question"], item["reference"], item["candidate"]):
        if (yield from relation(*pair)) == "entailment":
            return False
    return True


TRIED: dict[str, dict[str, Pairs]] = {
    "answer": {
        "matching first": lambda _, true, given: [(as_statement(given), as_statement(true))],
        "question in the premise": lambda asked, true, given: [(f"{asked} {as_statement(given)}", as_statement(true))],
        "question on both sides": lambda asked, true, given: [(f"{asked} {given}", f"{asked} {true}")],
    },
    "passage": {
        "unsupported, in windows": lambda _, text, claim: [(each, claim) for each in windows(text)],
        "question in the premise": lambda asked, text, claim: [(f"{asked} {each}", claim) for each in windows(text)],
        "nearest sentence alone": lambda _, text, claim: [(nearest(claim, text), claim)],
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("model", help="an NLI entry of the study")
    parser.add_argument("rules", nargs="*", help="the names of the rules to try; by default, all")
    args, params = parser.parse_args(), read_params(paths.PARAMS)
    model = resolve(args.model, params.models[args.model])
    items = text_split(args.dataset, "dev", params.seed, key="the split")
    rules: dict[str, Callable[[Item], Program[bool]]] = {"contradiction": partial(shipped, NliJudge())}
    rules |= {name: partial(unless_entailed, pairs) for name, pairs in TRIED[items[0]["task"]].items()}
    rules["support"] = partial(shipped, SupportJudge())

    for name in args.rules or rules:
        with open_store(paths.STORE) as store, Progress(name, len(items)) as bar:
            driver = Driver[int, bool](identity(model), partial(load_engine, model), store, params.seed, 64, bar)
            runs = list(driver.run(enumerate(map(rules[name], items))))
        done = [(run.outcome.value, items[run.name]["wrong"]) for run in runs if run.outcome.error is None]
        judge, people = np.array(done).T
        chance = judge.mean() * people.mean() + (1 - judge.mean()) * (1 - people.mean())
        tokens = [reply.prompt_tokens or 0 for run in runs for _, reply in run.exchanges if isinstance(reply, Reply)]
        print(
            f"{name}: kappa {((judge == people).mean() - chance) / (1 - chance):.2f} on {len(done)} of {len(items)} "
            f"items; {len(tokens) / len(items):.2f} pairs and {sum(tokens) / len(items):.0f} tokens an item"
        )


if __name__ == "__main__":
    main()
