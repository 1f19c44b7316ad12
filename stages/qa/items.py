"""The questions under test, and their options in another order."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from medrepro.calls.question import Question
from medrepro.calls.types import Picture
from medrepro.files.hashing import digest
from medrepro.pipeline import paths
from medrepro.pipeline.cases import lettered, read_cases, split_of, text_split
from schemas.data import Manifest
from schemas.text_items.tasks import VERDICTS, Corpus, read_beside

# "All of the above", "Both A and C", "a, b", "Option 2 and 3": these change their meaning with the order.
_NAMES_OTHERS = re.compile(
    r"\b(?:all|none|both|neither|any|either|two|each)\b.{0,20}\b(?:above|below|preceding|previous)\b|\boptions? \w\b"
    r"|^\W*(?:(?:both|either|neither|only) )?\(?[a-e]\)? ?(?:,|&|\+|and|n?or) ?\(?[a-e]\b",
    re.I,
)


@dataclass(frozen=True, kw_only=True)
class Item:
    item_id: str
    group: str
    question: Question
    pictures: tuple[Picture, ...] = ()
    context: str = ""


def tested_items(dataset: str, split: str, limit: int | None, seed: int) -> list[Item]:
    """Read the items in sample order. A question about a study has the options yes, no and maybe."""
    folder = paths.DATA / dataset
    if Manifest.read(folder / "manifest.json").terms.kind == "questions":
        cases = split_of(read_cases(dataset), split, seed, key="qa.split", dataset=dataset)[:limit]
        return [Item(item_id=c.item_id, group=c.group, question=c.question, pictures=c.pictures) for c in cases]
    rows, passages = text_split(dataset, split, seed, key="qa.split")[:limit], defaultdict(list)
    for passage in read_beside(Corpus, folder, rows):
        passages[passage["study"]].append(passage["text"])
    return [
        Item(
            item_id=row["item_id"],
            group=row["group"],
            question=Question(row["question"], "choice", lettered(VERDICTS), "ABC"[VERDICTS.index(row["answer"])]),
            context="\n".join(passages[row["item_id"]]),
        )
        for row in rows
    ]


def other_order(item: Item, seed: int) -> str | None:
    """Return the item's letters in a seeded order that is not their own, or None if they must stay as they are."""
    question = item.question
    if not question.options or any(map(_NAMES_OTHERS.search, question.options.values())):
        return None
    if all(
        any(f"{letter}{mark} {text}" in question.text for mark in ".):") for letter, text in question.options.items()
    ):
        return None  # the question lists them itself
    own = order = "".join(question.options)
    attempt = 0
    while order == own:
        attempt += 1
        order = "".join(letter for _, letter in sorted((digest(seed, item.item_id, attempt, x), x) for x in own))
    return order


def reordered(question: Question, order: str) -> Question:
    options = lettered(question.options[letter] for letter in order)
    return replace(question, options=options, answer=list(options)[order.index(question.answer)])
