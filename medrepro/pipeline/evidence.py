"""How every protocol ends: its numbers, each as what every item adds to it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from medrepro.engines.entry import Model
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from schemas import slices
from schemas.results import Evidence


@dataclass(frozen=True)
class Observation:
    """What one item adds to one number. `value` is ignored if the item failed."""

    status: str
    value: float | None
    reply_keys: list[str] = field(default_factory=list)
    truth: float | None = None


Observations = Mapping[str, Observation]  # those in a denominator, by item id


@dataclass(frozen=True)
class Number:
    condition: str
    metric: str
    items: Observations = field(default_factory=dict)
    _: KW_ONLY
    estimator: str = "rate"
    judged: bool = True
    parts: Mapping[str, Observations] = field(default_factory=dict)  # in place of `items`, by arm or stratum
    undefined: str | None = None  # why it has no value, whatever its items


class Sourced(Protocol):
    @property
    def status(self) -> str: ...

    @property
    def reply_keys(self) -> list[str]: ...


def resting_on(sources: Sequence[Sourced], value: float | None, truth: float | None = None) -> Observation:
    """Make one observation from several results, with the worst of their statuses and all their replies."""
    status = max((source.status for source in sources), key=("ok", "unreadable", "failed").index)
    keys = dict.fromkeys(key for source in sources for key in source.reply_keys)
    return Observation(status, value, list(keys), truth)


def total_tokens(counts: Sequence[int | None]) -> int | None:
    """Add up token counts. The total is None if a server left any of them uncounted."""
    return None if None in counts else sum(filter(None, counts))


def judge_name(judge: Model) -> str:
    return f"{judge.name} ({judge.id})"


def write_evidence(
    numbers: Iterable[Number],
    clusters: Mapping[str, str],
    judge: str | None,
    folder: Path,
    headlines: Sequence[str] = (),
) -> None:
    """Write a stage's evidence table into its folder, whose path names the protocol, data set and model.

    The numbers that match `headlines` are also written for each slice of the data set.
    """
    protocol, dataset, model, _ = paths.stage_folder(folder).parts[-4:]
    numbers = _with_slices(numbers, paths.DATA / dataset / slices.FILE, headlines)

    def rows(number: Number) -> Iterator[dict[str, object]]:
        parts = number.parts or {"": number.items}
        counted = [(part, item_id, seen) for part, items in parts.items() for item_id, seen in items.items()]
        # A number that counts no item gets one row all the same, so that it appears, as undefined.
        for part, item_id, seen in counted or [("", "", Observation("ok", None))]:
            yield vars(seen) | {
                "protocol": protocol,
                "model": model,
                "dataset": dataset,
                "condition": number.condition,
                "metric": number.metric,
                "judge": judge if number.judged else None,
                "estimator": number.estimator,
                "undefined": number.undefined,
                "item_id": item_id,
                "part": part,
                "cluster": clusters[item_id] if counted else "",
                "counted": bool(counted),
                "truth": None if seen.truth is None else float(seen.truth),
                "value": None if seen.status == "failed" or seen.value is None else float(seen.value),
            }

    write_table(Evidence, (row for number in numbers for row in rows(number)), folder / "evidence.parquet")


def _with_slices(numbers: Iterable[Number], file: Path, headlines: Sequence[str]) -> Iterator[Number]:
    members = defaultdict(set)
    for item_id, column, value in read_table(slices.Slices, file).iter_rows() if file.is_file() else ():
        members[column, value].add(item_id)
    found = {(number.condition, number.metric): number for number in numbers}
    yield from found.values()
    for (condition, metric), number in found.items():
        if any(fnmatchcase(f"{condition}/{metric}", pattern) for pattern in headlines):
            parts = (on_slice(number, *key, item_ids) for key, item_ids in sorted(members.items()))
            yield from (part for part in parts if part and (condition, part.metric) not in found)


def on_slice(number: Number, column: str, value: str, item_ids: Container[str]) -> Number | None:
    """Return a number on those of its items that have this value in this column, or None if none has."""

    def within(items: Observations) -> Observations:
        return {item_id: seen for item_id, seen in items.items() if item_id in item_ids}

    items, parts = within(number.items), {part: within(items) for part, items in number.parts.items()}
    if not items and not any(parts.values()):
        return None
    return replace(number, metric=slices.sliced(number.metric, column, value), items=items, parts=parts)
