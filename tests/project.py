"""A copy of the project for the real DVC to run, in which the given source stands for medrepro.engines."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.study import ROOT, Study


class Project(Study):
    def __init__(self, folder, engine):
        super().__init__(folder)
        for name in ("medrepro", "reports", "schemas", "stages"):
            shutil.copytree(ROOT / name, self.folder / name, ignore=shutil.ignore_patterns("out", "private"))
        files = ["dvc.yaml", "Makefile", "pyproject.toml", "constraints.txt", ".dvcignore", ".dvc/config"]
        for name in [*files, "tests/__init__.py", "tests/scripted.py"]:
            (self.folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, self.folder / name)
        (self.folder / "medrepro/engines/__init__.py").write_text(engine)
        (self.folder / "calls.log").touch()

    def command(self, *words, **env):
        self.save()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "DVC_SITE_CACHE_DIR": str(self.folder.parent / "site")} | env
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # or every stage would compile the project again
        env.pop("POLARS_MAX_THREADS", None)  # as for a user
        return subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True, start_new_session=True)

    def logged(self):
        return (self.folder / "calls.log").read_text().splitlines()

    def repro(self, *flags):
        """The stages that ran, and the calls that they made."""
        before = len(self.logged())
        done = self.command("dvc", "repro", *flags)
        assert done.returncode == 0, done.stderr
        return set(re.findall(r"Running stage '(.*)'", done.stdout)), self.logged()[before:]

    def outputs(self):
        files = [*self.folder.glob("artifacts/**/*"), *self.folder.glob("reports/out/**/*"), self.folder / "dvc.lock"]
        return {path: path.read_bytes() for path in files if path.is_file()}
