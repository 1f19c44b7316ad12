"""A copy of the last good report, which outlives a failed run in a place where it cannot pass for the current one."""

import shutil

from medrepro.pipeline import paths


def keep_report() -> None:
    """Copy the report, if it is whole. `render` writes index.html last."""
    if (paths.REPORT / "index.html").is_file() and paths.PARAMS.is_file():  # a replay's folder is no study
        scratch = paths.LAST_REPORT.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.copytree(paths.REPORT, scratch, copy_function=shutil.copyfile)
        shutil.rmtree(paths.LAST_REPORT, ignore_errors=True)
        scratch.rename(paths.LAST_REPORT)


def set_report_aside() -> None:
    keep_report()
    shutil.rmtree(paths.REPORT, ignore_errors=True)


def whereabouts() -> str:
    """Return a sentence on where the copy is, or nothing if there is none."""
    if not paths.LAST_REPORT.is_dir():
        return ""
    return f"The last good report is kept in {paths.LAST_REPORT}, for you alone: its numbers may be out of date."
