"""The probe's settings and folds, which need no torch."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Training:
    """The `probe` section of params.yaml, whose schema holds the defaults and the limits."""

    width: int  # a multiple of heads
    heads: int
    dropout: float
    rate: float
    batch: int
    epochs: int
    folds: int


@dataclass(frozen=True)
class Fold:
    """Positions of rows. No group is on both sides."""

    train: list[int]
    held_out: list[int]


def make_folds(labels: Sequence[int], groups: Sequence[Hashable], count: int) -> list[Fold]:
    """Deal the groups, largest first, each to the fold with the fewest rows.

    A fold that would train on one class only is left out: its weights would learn nothing, and spoil the average.
    """
    sizes, fold_of = [0] * count, {}
    for group, size in Counter(groups).most_common():
        fold_of[group] = sizes.index(min(sizes))
        sizes[fold_of[group]] += size
    homes = list(enumerate(fold_of[group] for group in groups))
    folds = [
        Fold([row for row, home in homes if home != fold], [row for row, home in homes if home == fold])
        for fold in range(count)
    ]
    return [fold for fold in folds if len({bool(labels[row]) for row in fold.train}) == 2]


def untrainable(labels: Sequence[int], groups: Sequence[Hashable], training: Training) -> str | None:
    """Why no probe can be trained on these rows, if none can. Label 1 is hallucinated; a group is an image."""
    if len(labels) != len(groups):
        raise ValueError(f"{len(labels)} labels do not fit {len(groups)} groups")
    if any(label not in (0, 1) for label in labels):
        raise ValueError("every label must be 0 or 1")
    if len(labels) == 0:
        return "there are no training rows"
    if all(labels) or not any(labels):
        return f"every training answer is {'hallucinated' if labels[0] else 'correct'}"
    if (images := len(set(groups))) < training.folds:
        return f"{training.folds} folds need at least {training.folds} training images, not {images}"
    if not make_folds(labels, groups, training.folds):
        return "no fold has both correct and hallucinated answers to train on"
    return None
