"""One pass over the items: the greedy answer with what the engine can tell of it, and the samples."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.answers import visible_text
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Picture, Program, Request
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.cases import Case, read_cases
from schemas.detection import Answers, SampleSettings, Selection
from stages.detection.answers import ANSWER_STEP, BRANCHES, Answer
from stages.detection.distortions import Distortions
from stages.detection.selection import select

prompt = Prompts("stages/detection/prompts")


def run(dataset: str, model: str) -> None:
    settings = SampleSettings.read(paths.settings("sample", model))
    out = paths.detection(dataset, model, "sample")
    cases = read_cases(dataset)
    uses = select(dataset, cases, settings)
    write_table(Selection, ({"item_id": i, "use": use} for i, use in uses.items()), out / "selection.parquet")
    counts = Counter(uses.values())
    print(
        f"{dataset}: {counts['test']} items to test and {counts['train']} to train on; {counts['shared']} train items "
        "dropped for sharing an image or group with the test split",
        file=sys.stderr,
    )

    with TemporaryDirectory(dir=out) as scratch:
        distortions = Distortions(Path(scratch), settings.seed)
        programs = dict(_programs(cases, uses, settings, distortions))
        outcomes = run_programs(settings, programs, out / "replies.parquet", len(programs), distortions.prepare)
    rows = (
        vars(end.value or Answer(end.keys[0])) | {"item_id": item_id, "branch": step[:-3], "sample": int(step[-2:])}
        for (item_id, step), end in outcomes.items()
    )
    write_table(Answers, rows, out / "answers.parquet")


def sampled_branches(settings: SampleSettings) -> list[str]:
    return sorted({branch for detector in settings.detectors for branch in BRANCHES[detector]} - {"answer"})


def _programs(
    cases: Mapping[str, Case], uses: Mapping[str, str], settings: SampleSettings, distortions: Distortions
) -> Iterator[tuple[Task, Program[Answer]]]:
    def ask(case: Case, branch: str, sample: int, pictures: tuple[Picture, ...]) -> Program[Answer]:
        reply = yield _request(case, branch, sample, pictures, settings)
        distortions.release(pictures)
        text, cut = visible_text(reply.text).strip(), reply.finish_reason == "length"
        return Answer(reply.key, text, cut, reply.prompt_tokens, reply.reply_tokens, reply.logprobs, reply.entropies)

    for case in (cases[item_id] for item_id, use in uses.items() if use in ("test", "train")):
        shown = case.pictures if settings.model.sees_images else ()
        yield (case.item_id, ANSWER_STEP), ask(case, "answer", 0, shown)
        for branch in sampled_branches(settings) if uses[case.item_id] == "test" else []:
            for sample in range(settings.generation.samples if shown or branch == "clean" else 0):
                pictures = shown if branch == "clean" else tuple(distortions.reserve(p, sample) for p in shown)
                yield (case.item_id, f"{branch}-{sample:02}"), ask(case, branch, sample, pictures)


def _request(case: Case, branch: str, sample: int, pictures: tuple[Picture, ...], settings: SampleSettings) -> Request:
    asking, gives = settings.generation, settings.model.gives
    text = prompt("question", question=case.question, instruction=asking.instruction)
    messages = (*([Message("system", (asking.system,))] if asking.system else []), Message("user", (*pictures, text)))
    if branch != "answer":
        decoding = Decoding(asking.temperature, asking.top_p, asking.max_tokens)
        return Request(messages, decoding, branch, sample=sample, logprobs="logprobs" in gives)
    probed = "rextrust" in settings.detectors
    return Request(
        messages,
        Decoding(0.0, 1.0, asking.max_tokens),
        branch,
        logprobs="logprobs" in gives,
        entropies="entropies" in gives,
        hidden_layer=("middle" if settings.probe_layer is None else settings.probe_layer) if probed else None,
    )
