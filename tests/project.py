"""A study as `medrepro init` writes it, for the real DVC to run. The given source defines its stages' `load_engine`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from medrepro.cli.init import write_study
from tests.study import ROOT, Study

_SITE = """
import sys
if sys.orig_argv[1:4] == ["-m", "medrepro", "stage"]:
    import medrepro.engines
    exec({engine!r}, vars(medrepro.engines))
if sys.orig_argv[1:5] == ["-m", "medrepro", "stage", "check"]:
    import medrepro.study.preflight
    medrepro.study.preflight.unproven = lambda _: []
"""


class Project(Study):
    def __init__(self, folder, engine=""):
        super().__init__(folder)
        write_study(self.folder, (ROOT / "params.yaml").read_text())
        shutil.rmtree(self.folder / ".git")
        (folder / "site-packages").mkdir()
        (folder / "site-packages/sitecustomize.py").write_text(_SITE.format(engine=engine))
        (self.folder / "calls.log").touch()

    def command(self, *words, **env):
        self.save()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        imports = f"{self.folder.parent / 'site-packages'}{os.pathsep}{ROOT}"
        env = (
            os.environ
            | {"PATH": path, "PYTHONPATH": imports, "DVC_SITE_CACHE_DIR": str(self.folder.parent / "site")}
            | env
        )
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
