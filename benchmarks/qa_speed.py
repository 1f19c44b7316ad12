"""CPU seconds for 500 text questions on a server that answers at once, beside inspect_ai if it is given.

python -m benchmarks.qa_speed [--inspect PATH/TO/bin/inspect]

Each time covers a whole command with its child processes, and not the server. Install inspect_ai and openai in an
environment of their own.
"""

import argparse
import json
import os
import resource
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from medrepro.cli.init import write_study
from tests.chat_server import serving

QUESTIONS = 500
_PARAMS = """\
datasets: {{exam: {{source: table, path: ../exam/questions.jsonl, redistributable: true}}}}
models: {{instant: {{engine: openai, id: instant, version: "1", base_url: "{url}", concurrency: 16}}}}
qa: {{models: [instant], datasets: [exam], controls: {{shuffled: {shuffled}}}}}
"""
_TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice

@task
def exam():
    fields = FieldSpec(input="question", target="answer", choices="options")
    return Task(dataset=json_dataset("exam/questions.jsonl", fields), solver=multiple_choice(), scorer=choice())
"""


async def answer(request: web.Request) -> web.Response:
    await request.read()
    choice = {"index": 0, "message": {"role": "assistant", "content": "ANSWER: B"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    about = {"id": "1", "object": "chat.completion", "created": 0, "model": "instant"}
    return web.json_response(about | {"choices": [choice], "usage": usage})


def timed(what: str, folder: Path, *command: object, **env: str) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), cwd=folder, env=os.environ | env, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{what}: {after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", type=Path)
    inspect = parser.parse_args().inspect
    with TemporaryDirectory() as scratch, serving(answer) as url:
        folder = Path(scratch)
        (folder / "exam").mkdir()
        with (folder / "exam/questions.jsonl").open("w") as file:
            for n in range(QUESTIONS):
                question = f"Patient {n} has had a cough and a fever for three days. " * 8 + "Which is the cause?"
                options = [f"{organ} disease of type {n}" for organ in ("Lung", "Heart", "Liver", "Kidney")]
                print(
                    json.dumps({"id": n, "question": question, "options": options, "answer": "ABCD"[n % 4]}), file=file
                )
        for shuffled in ("true", "false"):
            write_study(study := folder / shuffled, _PARAMS.format(url=url, shuffled=shuffled))
            timed(f"medrepro, with its report, shuffled: {shuffled}", study, "dvc", "repro")
        stages = ["qa@exam-instant", "score", "compare", "render"]
        timed("medrepro, read and scored again, with its report", study, "dvc", "repro", "-f", "-s", *stages)
        if inspect:
            (folder / "exam.py").write_text(_TASK)
            env = {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "none", "INSPECT_DISPLAY": "none", "PYTHONPATH": ""}
            model = ["--model", "openai-api/local/instant", "--max-connections", 16]
            timed("inspect eval", folder, inspect.absolute(), "eval", "exam.py", *model, **env)
            log = next(folder.glob("logs/*.eval"))
            header = subprocess.check_output([inspect, "log", "dump", "--header-only", log], env=os.environ | env)
            results = json.loads(header)["results"]
            accuracy = results["scores"][0]["metrics"]["accuracy"]["value"]
            print(f"inspect_ai scored {results['completed_samples']} questions, with accuracy {accuracy}")
            timed(
                "inspect score", folder, inspect.absolute(), "score", log, "--action", "overwrite", "--overwrite", **env
            )
        ours = json.loads((study / "artifacts/metrics.json").read_bytes())["qa/instant/exam/baseline/accuracy"]
        print(f"medrepro's accuracy is {ours}")


if __name__ == "__main__":
    main()
