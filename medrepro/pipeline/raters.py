"""How far several raters agree with each other: the members of a panel, or the people who labelled a data set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from pathlib import Path

from medrepro.files.tables import read_table
from medrepro.pipeline.evidence import Number, Observation, resting_on
from schemas.votes import PANEL, VOTES, Votes

Labels = Mapping[tuple[str, str], Sequence[Observation]]  # each rater's label, by item id and step


def between_raters(condition: str, labels: Labels) -> Iterator[Number]:
    """Yield the share of pairs of raters who agree, and Fleiss' kappa, which is Cohen's over all ordered pairs."""
    shares, pairs = defaultdict[str, dict[str, Observation]](dict), defaultdict[str, dict[str, Observation]](dict)
    for (item_id, step), each in labels.items():
        ordered = list(permutations(enumerate(each), 2))
        agreeing = sum(one.value == other.value for (_, one), (_, other) in ordered)
        shares[step][item_id] = whole = resting_on(each, agreeing / len(ordered))
        for (first, one), (second, other) in ordered:
            keys = [*one.reply_keys, *other.reply_keys]
            pairs[f"{step} {first} {second}"][item_id] = Observation(whole.status, one.value, keys, other.value)
    yield Number(condition, "agreement", parts=shares)
    yield Number(condition, "kappa", estimator="kappa", parts=pairs)


def panel_agreement(folder: Path) -> Iterator[Number]:
    """Yield the agreement of the panel that voted in a stage's folder, if one did, for each kind of verdict."""
    kinds = defaultdict[str, dict[tuple[str, str], list[Observation]]](dict)
    for vote in read_table(Votes, folder / VOTES).iter_rows(named=True) if (folder / VOTES).is_file() else ():
        label = Observation("failed" if vote["label"] is None else "ok", vote["label"], vote["reply_keys"])
        kinds[vote["step"].rpartition("/")[2]].setdefault((vote["item_id"], vote["step"]), []).append(label)
    for kind, labels in kinds.items():
        yield from between_raters(PANEL + kind, labels)
