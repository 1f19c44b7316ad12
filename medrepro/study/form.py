"""`make` runs this first. DVC reads params.yaml before any stage does, and its errors there do not say what to mend."""

from medrepro.pipeline import paths
from medrepro.study.protocols import read_study


def run() -> None:
    read_study(paths.PARAMS)
