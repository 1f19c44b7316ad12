"""ReXTrust: train a probe on the train rows' hidden states, and score the tested rows."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from medrepro.calls.states import unpack_states
from medrepro.detectors.training import Training, untrainable
from medrepro.files.hashing import seed_from
from schemas.detection import DetectSettings


def probe_scores(
    record: Path,
    labels: Mapping[str, bool],
    groups: Mapping[str, str],
    tested: list[str],
    settings: DetectSettings,
    out: Path,
) -> dict[str, float] | str:
    """The scores by item id, or why there is no probe. `labels` holds the train rows alone."""
    training, train = Training(**settings.probe.model_dump()), sorted(labels)
    rows = [int(labels[item_id]) for item_id in train], [groups[item_id] for item_id in train]
    if why := untrainable(*rows, training):
        return why

    import torch

    from medrepro.detectors.probe import train_probe

    replies = pl.scan_parquet(record, glob=False).filter(pl.col("hidden").is_not_null())
    packed = dict(replies.select("item_id", "hidden").collect().iter_rows())
    device = "cuda" if torch.cuda.is_available() else "cpu"
    states = [unpack_states(packed.pop(item_id)) for item_id in train]
    probe = train_probe(states, *rows, training, seed_from(settings.seed, "probe"), device)
    probe.save(out / "probe.safetensors")
    return {item_id: probe.scores([unpack_states(packed[item_id])])[0] for item_id in tested}
