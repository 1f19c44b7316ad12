"""A data set's card: counts that show what a score could be got by guessing, or by having seen the images."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from schemas.data import TRAP_PARTS, Card, Part, Source
from stages.ingest.fields import folded
from stages.ingest.rows import Reject, TextRow

Item = dict[str, Any]


def make_card(items: list[Item], train: set[str], rejects: list[Reject], notes: list[str], terms: Source) -> Card:
    """`train` holds the images and groups of all train rows, as `limit` makes no leak smaller."""
    parts = defaultdict(list)
    for item in items:
        parts[f"{item['task']}-{item['condition']}" if "task" in item else item["split"]].append(item)
    quote = terms.redistributable and terms.access != "credentialed"
    test = [item for item in items if item["split"] == "test"]
    test_images = {Path(image).stem for item in test for image in item["images"]}
    return Card(
        parts={name: _part(parts[name], quote) for name in (TRAP_PARTS if "task" in items[0] else sorted(parts))},
        test_images=len(test_images),
        test_images_in_train=len(test_images & train),
        test_groups_in_train=len({item["group"] for item in test} & train),
        rejects=_causes(rejects),
        notes=notes,
    )


def make_text_card(rows: list[TextRow], rejects: list[Reject], notes: list[str]) -> Card:
    def part(split: str) -> Part:
        own = [row for row in rows if row.split == split]
        duplicates, conflicts = _repeats((folded(row.asks), row.truth) for row in own)
        return Part(
            items=len(own),
            groups=len({row.group for row in own}),
            duplicates=duplicates,
            conflicts=conflicts,
            truths=dict(Counter(sorted(row.truth for row in own))),
        )

    parts = {split: part(split) for split in sorted({row.split for row in rows})}
    return Card(parts=parts, rejects=_causes(rejects), notes=notes)


def _causes(rejects: list[Reject]) -> dict[str, int]:
    return dict(Counter(reject.cause for reject in rejects).most_common())


def _repeats(asked: Iterable[tuple[Hashable, str]]) -> tuple[int, int]:
    """How many repeat an earlier question, and how many of those with another answer."""
    alike = defaultdict(list)
    for question, answer in asked:
        alike[question].append(answer)
    conflicts = [answer != first for first, *others in alike.values() for answer in others]
    return len(conflicts), sum(conflicts)


def _part(items: list[Item], quote: bool) -> Part:
    def answers(kind: str) -> Counter[str]:
        return Counter(sorted(item["answer"] for item in items if item["kind"] == kind))

    duplicates, conflicts = _repeats(
        ((folded(i["question"]), tuple(i["options"] or ()), tuple(i["images"])), folded(i["answer"])) for i in items
    )
    from_end = Counter(len(i["options"]) - ascii_uppercase.index(i["answer"]) for i in items if i["options"])
    free = Counter(sorted(map(folded, answers("open").elements())))
    return Part(
        items=len(items),
        groups=len({item["group"] for item in items}),
        duplicates=duplicates,
        conflicts=conflicts,
        yes_no=dict(answers("yes_no")),
        letters=dict(answers("choice")),
        gold_last=from_end[1],
        gold_second_last=from_end[2],
        open=free.total(),
        open_distinct=len(free),
        open_commonest=[count for _, count in free.most_common(3)],
        open_quoted=[answer for answer, _ in free.most_common(3) if quote],
        flags=dict(Counter(sorted(flag for item in items for flag in item.get("flags", ())))),
    )
