"""A few model-written texts in English and Chinese, to show the protocol with no download."""

from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

from medrepro.files.resources import resource
from schemas.data import IngestSettings
from stages.ingest.rows import Found
from stages.ingest.texts.row import language_of, text_row

_FILE = resource("stages/ingest/texts/sample.yaml")


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    entries = [(split, entry) for split, some in YAML(typ="safe").load(_FILE).items() for entry in some]
    for at, (split, entry) in enumerate(entries):
        sentences, wrong = dict(enumerate(entry["sentences"])), entry.get("wrong")
        language = language_of(sentences[0])
        join = ("" if language == "zh" else " ").join
        yield text_row(
            (_FILE.name, at),
            f"{language}-{at:02}",
            split,
            join(sentences.values()),
            sentences,
            has_error=wrong is not None,
            error_sentence=wrong,
            span=sentences.get(wrong),
            correction=entry.get("right"),
            corrected_text=join(entry["right"] if number == wrong else text for number, text in sentences.items()),
            error_type=entry.get("type"),
        )
