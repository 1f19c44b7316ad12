"""Ask a data set's yes/no questions, and write the evidence for two numbers."""

from medrepro import read_yes_no
from medrepro.calls.types import Decoding, Message, Program, Request
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import Case, read_cases, split_of
from medrepro.pipeline.evidence import Number, Observation, write_evidence
from schemas.replies import CallSettings


class Settings(CallSettings):
    split: str
    limit: int | None
    max_tokens: int


def run(dataset: str, model: str) -> None:
    settings = Settings.read(paths.settings("yesno", model))
    out = paths.run_folder("yesno", dataset, model, "yesno")
    split = split_of(read_cases(dataset), settings.split, settings.seed, key="yesno.split", dataset=dataset)
    cases = [case for case in split if case.question.kind == "yes_no"][: settings.limit]
    programs = {(case.item_id, "ask"): _ask(case, settings) for case in cases}
    outcomes = run_programs(settings, programs, out / "replies.parquet", len(programs))
    if settings.dry_run:
        return

    right, yes = {}, {}
    for case in cases:
        end = outcomes[case.item_id, "ask"]
        status = "failed" if end.error is not None else "ok" if end.value else "unreadable"
        right[case.item_id] = Observation(status, end.value == case.question.answer.lower(), end.keys)
        yes[case.item_id] = Observation(status, end.value == "yes", end.keys)
    numbers = [Number("all", "accuracy", right), Number("all", "says_yes", yes)]
    write_evidence(numbers, {case.item_id: case.group for case in cases}, None, out)


def _ask(case: Case, settings: Settings) -> Program[str | None]:
    pictures = case.pictures if settings.model.sees_images else ()
    message = Message("user", (*pictures, f"{case.question.text} Answer yes or no."))
    reply = yield Request((message,), Decoding(0.0, 1.0, settings.max_tokens), "yesno")
    return read_yes_no(reply.text, truncated=reply.finish_reason == "length")
