"""One number against a recorded one. test_audit.py runs `medrepro match` on a study."""

import pytest

from medrepro.cli.match import RECORDS, verdict
from medrepro.study.protocols import read_params
from tests.study import ROOT


def number(value, low=None, high=None, n=9):
    return {"value": value, "ci_low": low, "ci_high": high, "n": n}


@pytest.mark.parametrize(
    ("recorded", "ours", "expected"),
    [
        (number(0.5, 0.2, 0.8), number(0.5, 0.2000001, 0.8), "equal"),
        (number(0.5, 0.2, 0.8), number(0.5, 0.2, 0.8, n=8), "within"),
        (number(0.5, 0.2, 0.8), number(0.81, 0.5, 0.9), "outside"),
        (number(0.5, 0.2, 0.8), number(None), "outside"),
        (number(None), number(0.5, 0.2, 0.8), "outside"),
        (number(0.5, 0.2, 0.8), None, "outside"),
        (number(None), number(None), "equal"),
        (number(0.03), number(0.4), "unbounded"),
    ],
)
def test_one_numbers_verdict(recorded, ours, expected):
    assert verdict(recorded, ours) == expected


@pytest.mark.parametrize(("name", "shipped"), [("quick", "params.yaml"), ("vqa-rad", "studies/vqa-rad.yaml")])
def test_a_record_is_of_the_study_that_we_ship(name, shipped):
    """Or `make` would find nothing to match."""
    recorded, study = (read_params(ROOT / file) for file in (RECORDS / name / "params.yaml", shipped))
    paths = {"datasets": {"__all__": {"path"}}}
    assert recorded.model_dump(exclude=paths) == study.model_dump(exclude=paths)
