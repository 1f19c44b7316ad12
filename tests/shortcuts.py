"""Work that the tests would repeat thousands of times, or whose result none of them reads."""

from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from unittest.mock import patch

import polars as pl
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from pandera.polars import DataFrameSchema
from ruamel.yaml import YAML


def parse_yaml_once(monkeypatch):
    """The same text gives the same values. A fault is never remembered."""
    load, parsed = YAML.load, {}

    def remembered(self, stream):
        if self.typ != ["safe"] or not isinstance(stream, str | Path):
            return load(self, stream)
        if (text := stream.read_bytes() if isinstance(stream, Path) else stream) not in parsed:
            parsed[text] = load(self, stream)
        return deepcopy(parsed[text])

    monkeypatch.setattr(YAML, "load", remembered)


def validate_tables_once(monkeypatch):
    """The same rows, in any order, pass the same schema again. A fault is never remembered."""
    validate, passed = DataFrameSchema.validate, {}

    def remembered(self, frame, *options, **more):
        if options or more or not isinstance(frame, pl.DataFrame) or not frame.width:
            return validate(self, frame, *options, **more)
        if (key := (id(self), repr(frame.schema), tuple(frame.hash_rows().sort()))) in passed:
            return frame
        if (valid := validate(self, frame)).equals(frame):
            passed[key] = self  # held, so that no other schema gets its id
        return valid

    monkeypatch.setattr(DataFrameSchema, "validate", remembered)


def few_draws(monkeypatch, draws=100):
    """test_stats.py tests the intervals."""
    monkeypatch.setattr("medrepro.stats.totals._DRAWS", draws)
    monkeypatch.setattr("medrepro.stats.totals._DRAWS_AT_ONCE", 100)


@contextmanager
def blank_figures():
    """Each is still plotted, but matplotlib neither lays it out nor paints it: its files are empty."""
    with (
        patch.object(ConstrainedLayoutEngine, "execute"),
        patch.object(Figure, "savefig", lambda _, file, **__: Path(file).touch()),
    ):
        yield
