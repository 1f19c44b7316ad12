"""`medrepro report`: where the report is, or a private copy of it with every data set's examples."""

import argparse
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.current import require_current
from medrepro.provenance.workspace import open_workspace
from medrepro.study.protocols import read_params
from medrepro.study.withdrawal import withdraw_report
from schemas.report import RenderSettings

PRIVATE = Path("reports/private")  # git and DVC ignore it


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro report", description="Print the path of the study's report.")
    parser.add_argument(
        "--private", action="store_true", help=f"write a copy into {PRIVATE}, with examples from all data sets"
    )
    private = parser.parse_args(arguments).private
    require_offerable()
    if not (paths.METRICS if private else paths.REPORT / "index.html").is_file():
        raise MedreproError("This study has no report yet. Run `dvc repro`, or `dvc pull` if it ran elsewhere.")
    if private:
        from stages.render import write_report  # slow to import

        write_report(_settings(), PRIVATE, private=True)
    print((PRIVATE if private else paths.REPORT) / "index.html")


def require_offerable() -> None:
    """Raise if the report is out of date, and first withdraw one that shows rows which may no longer be shared."""
    if paths.PIPELINE.exists():  # or else the stages were run by hand
        withdraw_report(read_params(paths.PARAMS))
        require_current(with_report=True)


def _settings() -> RenderSettings:
    """Return the settings of the last report. A clone has no settings files, so they may have to be made again."""
    config = paths.settings("render")
    if not paths.LOCK.exists():
        return RenderSettings.read(config)
    with open_workspace() as workspace:
        settings = workspace.settings(str(config), workspace.lock.stages["render"].deps[str(config)])
    if not settings:
        raise MedreproError(f"{config} is missing, and params.yaml does not give it as it was. Run `dvc repro`.")
    return RenderSettings.model_validate(settings)
