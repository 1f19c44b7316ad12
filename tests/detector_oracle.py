import json
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parent / "data/detectors.json").read_text(encoding="utf-8"))["cases"]


def oracle_cases(kind):
    """Runs a test on each (given, expected) of one kind."""
    cases = [pytest.param(case["input"], case["expected"], id=case["id"]) for case in CASES if case["kind"] == kind]
    assert cases
    return pytest.mark.parametrize(("given", "expected"), cases)
