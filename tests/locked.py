"""A project under the real DVC and git. DVC decides what runs, and the stages then run in this process."""

import json
from contextlib import contextmanager, nullcontext
from importlib import import_module
from unittest.mock import patch

from dvc.dvcfile import Lockfile
from dvc.repo import Repo
from dvc.utils.serialize import parse_yaml

from medrepro.calls.prompts import environment
from medrepro.pipeline.runner import passes_of, run_passes
from tests.project import Project
from tests.scripted import plausible
from tests.shortcuts import blank_figures
from tests.study import release_rows, write_release


def model(call):
    if call.request.role == "traps":
        return "AB"[call.seed % 2]
    if call.request.role == "answer":
        return {"text": ["yes", "no"][call.seed % 2], "logprobs": [-(call.seed % 97) / 50, -(call.seed % 89) / 50]}
    return plausible(call)


@contextmanager
def dvc():
    """It writes dvc.lock once, at the end. Rewriting it after each stage would take most of these tests' time."""
    done, plain_parser = [], patch("dvc.utils.serialize._yaml.parse_yaml_for_update", parse_yaml)  # no comments to keep
    with Repo() as repo, plain_parser:
        with patch.object(Lockfile, "dump_stages", lambda _, stages, **__: done.extend(stages)):
            yield repo
        if done:
            with repo.scm_context(quiet=True):
                done[0].dvcfile.dump_stages(done, update_pipeline=False)


def repro_here(load_engine, *targets, **options):
    """The stages that `dvc repro` chose to run."""
    ran = set()

    def run_here(stage, *_, **__):
        ran.add(stage.addressing)
        environment.cache_clear()  # as in a process of its own, a stage reads its prompts afresh
        module, *arguments = stage.cmd.partition("-m medrepro stage ")[2].split()
        run_passes(module, arguments, passes_of(module, arguments))

    with (
        patch("dvc.stage.run.cmd_run", run_here),
        patch("medrepro.pipeline.calling.load_engine", load_engine),
        patch("medrepro.study.check.unproven", lambda _: []),
        dvc() as repo,
    ):
        repo.reproduce(list(targets) or None, **options)
    return ran


class Locked(Project):
    def __init__(self, folder):
        super().__init__(folder)
        write_release(self.source, [*release_rows(8), release_rows(9)[-1] | {"question": ""}])
        self.params["datasets"]["rad"]["max_rejected"] = 0.5
        self.script = model
        self.git("init")

    def git(self, *words):
        done = self.command("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Run")
        return self.git("rev-parse", "HEAD")

    def repro(self, *targets, figures=False, **options):
        """The stages that ran, and the calls that they made."""
        before = len(self.calls)
        self.save()
        with (
            patch("dvc.stage.cache.StageCache.save"),  # with no run cache, a stale stage really runs
            nullcontext() if figures else blank_figures(),
        ):
            ran = repro_here(self.load_engine, *targets, run_cache=False, **options)
        return ran, self.calls[before:]

    def edit(self, path, addition="\n"):
        with (self.folder / path).open("a") as file:
            file.write(addition)

    def medrepro(self, command, *arguments):
        """Its exit status and what it printed."""
        self.save()
        self.capture.readouterr()
        status = 0
        try:
            with blank_figures():
                import_module(f"medrepro.cli.{command}").run(*arguments)
        except SystemExit as stop:
            status = stop.code
        return status, self.capture.readouterr().out

    def json(self, command, *arguments):
        return json.loads(self.medrepro(command, *arguments, "--json")[1])
