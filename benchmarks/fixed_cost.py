"""The processor time of a whole run of 10 items on a server that answers at once, here and at an earlier commit.

Both are built as wheels and installed beside this environment's libraries, so both start from compiled bytecode.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from ruamel.yaml import YAML
from tabulate import tabulate

from tests.chat_server import completion, serving
from tests.scripted import trace
from tests.study import ROOT, release_rows, write_release

_VERDICTS = {"answer_correct": '{"answer_correct": 1, "answer_reasoning": "The same."}'}
_VERDICTS |= {"hallucinated": '{"hallucinated": 0, "reason": "The same."}'}


async def answer(request: web.Request) -> web.Response:
    body = await request.json()
    verdicts = (text for field, text in _VERDICTS.items() if body["model"] == "judge" and field in str(body))
    response: web.Response = completion(next(verdicts, trace(visual=f"sound visual text {body['seed']}")))
    return response


def install(source: str, home: Path) -> dict[str, str]:
    """Install medrepro alone into a new environment, and return the variables that make that one active."""
    venv.create(home)
    libraries = sysconfig.get_path("purelib")
    Path(libraries.replace(sys.prefix, str(home)), "libraries.pth").write_text(libraries)
    pip = [sys.executable, "-m", "pip", "--python", str(home), "install", "--quiet", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, source], check=True)
    path = os.pathsep.join([str(home / "bin"), *os.get_exec_path()])
    return os.environ | {
        "PATH": path,
        "PYTHONPATH": "",
        "PYTHONDONTWRITEBYTECODE": "",
        "DVC_SITE_CACHE_DIR": str(home / "dvc"),
    }


def processor_seconds(study: Path, env: dict[str, str], url: str) -> float:
    subprocess.run(["medrepro", "init", study], env=env, check=True, capture_output=True)
    subprocess.run(["python", "-m", "compileall", "-q", study], env=env, check=True)  # 0.1.0's copy of the code
    params = YAML(typ="safe").load(study / "params.yaml") | {
        "datasets": {"rad": {"source": "vqa-rad", "path": "../source"}},
        "models": {name: {"engine": "openai", "id": name, "base_url": url, "version": "1"} for name in ("m", "judge")},
        "stagewise": {"models": ["m"], "datasets": ["rad"], "reference": "m", "judge": "judge"},
        **{name: {"models": [], "datasets": []} for name in ("detection", "traps")},
    }
    YAML().dump(params, study / "params.yaml")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(["python", "-m", "dvc", "repro"], cwd=study, env=env, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default="443fabd", metavar="COMMIT")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch, serving(answer) as url:
        write_release(Path(scratch, "source"), release_rows(10))
        sources = {asked.against: f"git+{ROOT.resolve().as_uri()}@{asked.against}", "this checkout": str(ROOT)}
        envs = [install(source, Path(scratch, f"env-{at}")) for at, source in enumerate(sources.values())]
        rounds = [
            [processor_seconds(Path(scratch, f"study-{turn}-{at}"), env, url) for at, env in enumerate(envs)]
            for turn in range(asked.repeats)
        ]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    rows = [(name, seconds, f"{seconds / medians[0]:.0%}") for name, seconds in zip(sources, medians, strict=True)]
    print(tabulate(rows, ["Code", "Processor seconds", "Share"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
