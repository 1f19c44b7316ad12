"""Finds, in a dry run's folder, the labels whose text the study would change."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medrepro.calls.store import open_store
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Step
from medrepro.pipeline.labels import Label, changed_text, read_labels
from medrepro.pipeline.questions import Listed
from medrepro.pipeline.review import questions_of, tested_replies, text_id
from schemas.review import ReviewSettings


def label_faults(step: Step[Any], study: Path) -> Iterator[str]:
    """A label is at fault unless its reply is still given, or was lost and is now to be asked for as it was then."""
    file = study / Path(step.params.reviews[step.protocol.name][step.dataset][step.model]).expanduser()
    settings, texts = ReviewSettings.read(step.settings_file), defaultdict[str, list[str | None]](list)
    for item_id, text in tested_replies(step.output.parent).select("item_id", "text").iter_rows():
        texts[item_id].append(text)
    by_rate, changed = defaultdict[tuple[str, str], list[Label]](list), list[Label]()
    for label in (label for label in read_labels(file) if label.label and label.source_id):
        by_rate[label.condition, label.metric].append(label)
    with open_store(paths.STORE) as store:
        for name, labels in by_rate.items():
            asked = questions_of(settings, Listed(step.dataset, step.model, *name, ""))
            for label in labels:
                item, replies = asked.get(label.item_id), texts[label.item_id]
                if item and any(text is not None and text_id(*item, text) == label.source_id for text in replies):
                    continue
                if label.last_key in store or (replies and None not in replies):
                    changed.append(label)
    if changed:
        yield changed_text(file, changed)
