"""`medrepro report`: where the report is, or a private copy of it with every data set's examples."""

import argparse
from pathlib import Path

from medrepro.errors import MedreproError
from stages import paths

PRIVATE = Path("reports/private")  # git and DVC ignore it


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro report", description="Print the path of the study's report.")
    parser.add_argument(
        "--private", action="store_true", help=f"write a copy into {PRIVATE}, with examples from all data sets"
    )
    private = parser.parse_args(arguments).private
    if not (paths.METRICS if private else paths.REPORT / "index.html").is_file():
        raise MedreproError("This study has no report yet. Run `dvc repro`, or `dvc pull` if it ran elsewhere.")
    if private:
        from stages.render import write_report  # slow to import

        write_report(PRIVATE, private=True)
    print((PRIVATE if private else paths.REPORT) / "index.html")
