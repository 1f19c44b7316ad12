"""One pass over the items: the greedy answer with what the engine can tell of it, and the samples."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.answers import visible_text
from medrepro.calls.driver import Outcome
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Picture, Program, Request
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, run_programs
from medrepro.pipeline.cases import Case, read_cases
from schemas.detection import Answers, SampleSettings, Selection
from schemas.replies import CallSettings
from stages.detection.answers import Answer, step_name
from stages.detection.distortions import Distortions
from stages.detection.own import declared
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
        planned = dict(_programs(cases, uses, settings, distortions))
        outcomes: dict[Task, Outcome[Answer]] = {}
        for caller, branches, record in callers(settings):
            programs = {(i, step_name(kind, n)): each for (i, kind, n), each in planned.items() if kind in branches}
            outcomes |= run_programs(caller, programs, out / record, len(programs), distortions.prepare)
    rows = []
    for item_id, branch, sample in planned:
        end = outcomes[item_id, step_name(branch, sample)]
        rows.append(
            vars(end.value or Answer(key=end.keys[0])) | {"item_id": item_id, "branch": branch, "sample": sample}
        )
    write_table(Answers, rows, out / "answers.parquet")


def callers(settings: SampleSettings) -> list[tuple[CallSettings, list[str], str]]:
    """List each model that is called, with its branches and the name of its record.

    A sampler comes first: vLLM takes all free GPU memory, in processes that give it back when they end.
    """
    sampled = sampled_branches(settings)
    if settings.sampler is None:
        return [(settings, ["answer", *sampled], "replies.parquet")]
    return [(settings.sampler, sampled, "sampler-replies.parquet"), (settings, ["answer"], "replies.parquet")]


def sampled_branches(settings: SampleSettings) -> list[str]:
    """List the kinds of samples that some detector reads."""
    return sorted(
        {branch for name in settings.detectors for branch in declared(name, settings.own).branches} - {"answer"}
    )


def _programs(
    cases: Mapping[str, Case], uses: Mapping[str, str], settings: SampleSettings, distortions: Distortions
) -> Iterator[tuple[tuple[str, str, int], Program[Answer]]]:
    """Yield the program of each call, under its item id, branch and sample number."""

    def ask(case: Case, branch: str, sample: int, pictures: tuple[Picture, ...]) -> Program[Answer]:
        reply = yield _request(case, branch, sample, pictures, settings)
        distortions.release(pictures)
        return Answer(
            key=reply.key,
            text=visible_text(reply.text).strip(),
            truncated=reply.finish_reason == "length",
            prompt_tokens=reply.prompt_tokens,
            reply_tokens=reply.reply_tokens,
            logprobs=reply.logprobs,
            entropies=reply.entropies,
        )

    branches = sampled_branches(settings)
    for case in (cases[item_id] for item_id, use in uses.items() if use in ("test", "train")):
        shown = case.pictures if settings.model.sees_images else ()
        yield (case.item_id, "answer", 0), ask(case, "answer", 0, shown)
        for branch in branches if uses[case.item_id] == "test" else []:
            for sample in range(settings.generation.samples if shown or branch == "clean" else 0):
                pictures = shown if branch == "clean" else tuple(distortions.reserve(p, sample) for p in shown)
                yield (case.item_id, branch, sample), ask(case, branch, sample, pictures)


def _request(case: Case, branch: str, sample: int, pictures: tuple[Picture, ...], settings: SampleSettings) -> Request:
    asking, gives = settings.generation, settings.model.gives
    text = prompt("question", question=case.question, instruction=asking.instruction)
    messages = (*([Message("system", (asking.system,))] if asking.system else []), Message("user", (*pictures, text)))
    if branch != "answer":
        decoding = Decoding(asking.temperature, asking.top_p, asking.max_tokens)
        return Request(messages, decoding, branch, sample=sample, logprobs="logprobs" in gives)
    probed = any("hidden" in declared(name, settings.own).needs for name in settings.detectors)
    return Request(
        messages,
        Decoding(0.0, 1.0, asking.max_tokens),
        branch,
        logprobs="logprobs" in gives,
        entropies="entropies" in gives,
        hidden_layer=("middle" if settings.probe_layer is None else settings.probe_layer) if probed else None,
    )
