"""ReXTrust: train a probe on the train rows' hidden states, and score the tested rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medrepro.calls.states import unpack_states
from medrepro.detectors.training import Training, untrainable
from medrepro.files.hashing import seed_from
from medrepro.files.tables import read_columns, read_rows
from schemas.detection import DetectSettings
from schemas.replies import Replies
from stages.detection.answers import step_name


def probe_scores(
    record: Path,
    labels: Mapping[str, bool],
    groups: Mapping[str, str],
    tested: list[str],
    settings: DetectSettings,
    out: Path,
) -> dict[str, float] | str:
    """Return the scores by item id, or the reason why no probe can be trained. `labels` holds the train rows alone."""
    training, train = Training(**settings.probe.model_dump()), sorted(labels)
    rows = [int(labels[item_id]) for item_id in train], [groups[item_id] for item_id in train]
    if why := untrainable(*rows, training):
        return why

    import torch

    from medrepro.detectors.probe import train_probe

    device = "cuda" if torch.cuda.is_available() else "cpu"
    known = dict(_states(record, train))
    probe = train_probe(
        [known[item_id] for item_id in train], *rows, training, seed_from(settings.seed, "probe"), device
    )
    probe.save(out / "probe.safetensors")
    return {item_id: probe.scores([states])[0] for item_id, states in _states(record, tested)}


def _states(record: Path, item_ids: list[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Read the answers' hidden states a few at a time, since a large model's take gigabytes."""
    index = read_columns(Replies, record, ["item_id", "step"]).with_row_index()
    greedy = index.filter(pl.col("item_id").is_in(item_ids), step=step_name("answer", 0))
    for rows in read_rows(Replies, record, greedy["index"]):
        for item_id, packed in rows.select("item_id", "hidden").iter_rows():
            yield item_id, unpack_states(packed)
