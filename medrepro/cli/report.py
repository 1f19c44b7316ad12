"""`medrepro report`: where the report is, or a private copy of it with every data set's examples."""

import argparse
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.lock import ARTIFACTS, LOCK, inside, is_generated
from medrepro.provenance.workspace import open_workspace
from schemas.report import RenderSettings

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

        write_report(_settings(), PRIVATE, private=True)
    print((PRIVATE if private else paths.REPORT) / "index.html")


def _settings() -> RenderSettings:
    """Those of the last report. A clone has no settings files, and a killed run's are newer than the numbers."""
    config = paths.settings("render")
    if not LOCK.exists():  # the stages were run by hand
        return RenderSettings.read(config)
    with open_workspace() as workspace:
        stage = workspace.lock.writer(paths.REPORT)
        settings = stage and workspace.settings(str(config), stage.deps[str(config)])
        inputs = (
            {path: value for path, value in stage.deps.items() if inside(path, ARTIFACTS) and not is_generated(path)}
            if stage
            else {}
        )
        if not settings or any(workspace.files.hash(p) != value for p, value in inputs.items()):
            raise MedreproError("The study has moved on since its report was made. Run `dvc repro` first.")
    return RenderSettings.model_validate(settings)
