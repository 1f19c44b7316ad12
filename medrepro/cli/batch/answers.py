"""`medrepro batch import`: the lines of a batch's output, into the reply store."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from medrepro.calls.store import open_store
from medrepro.calls.types import MAKER_MARK, Call, Failure, Reply
from medrepro.cli.batch.study import OpenStudy
from medrepro.engines.entry import Model
from medrepro.engines.pins import identity
from medrepro.engines.scrubbing import error_text, scrub_result
from medrepro.engines.served_errors import Meaning, error_in, meaning, refusal
from medrepro.engines.served_reply import read_completion
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.budget import Meter
from medrepro.pipeline.deferred import read_failures, write_failures

_STORED, _KNOWN, _REPEATED, _PASSING, _FINAL, _FOREIGN, _BROKEN = _FATES = (
    "stored",
    "stored already",
    "repeated, of which the first answer stands",
    "failed, to be exported again",
    "failed for good",
    "foreign: no call of this study waits for them",
    "unreadable",
)


class _Response(BaseModel):
    status_code: int = 200
    body: Any = None


class _Line(BaseModel):
    custom_id: str
    response: _Response | None = None
    error: Any = None


@dataclass(frozen=True)
class _Answer:
    """What one line means for its call. A failure that is not `final` may pass."""

    place: str
    result: Reply | Failure
    final: bool = True


def import_answers(study: OpenStudy, files: Sequence[Path]) -> None:
    lines, fates = defaultdict[str, list[tuple[str, _Line]]](list), defaultdict[str, list[str]](list)
    for place, line in (each for file in files for each in _read(file)):
        if line is None:
            fates[_BROKEN].append(place)
        else:
            lines[line.custom_id].append((place, line))
    failures, answers, unanswered = read_failures(), dict[str, tuple[Model, Call, list[_Answer]]](), Counter[str]()

    def collect(model: Model, call: Call) -> None:
        if call.key in lines:  # here, while the call's images are on disk
            answers[call.key] = model, call, [_answer(place, line, model, call) for place, line in lines[call.key]]
        else:
            unanswered[model.name] += 1

    study.find_pending(study.served, {key: each for key, each in failures.items() if key not in lines}, collect)
    if not answers.keys() >= lines.keys() and failures.keys() & lines.keys():  # calls that come after those failures
        unanswered.clear()
        study.find_pending(study.served, failures, collect)
    with open_store(paths.STORE) as store:
        for key in lines.keys() - answers.keys():
            fates[_KNOWN if key in store else _FOREIGN] += [place for place, _ in lines[key]]
        for key, (model, call, some) in answers.items():
            best, *others = sorted(some, key=lambda each: (isinstance(each.result, Failure), not each.final))
            fates[_REPEATED] += [each.place for each in others]
            if (price := study.served[model.name].price) and not (key in failures and isinstance(best.result, Failure)):
                Meter(model, price, store).charge(call, best.result)
            if isinstance(result := best.result, Reply):
                runtime = f"{result.runtime}, in a batch{MAKER_MARK}{version('medrepro')}"
                store.put(identity(model), [replace(result, runtime=runtime)])
                failures.pop(key, None)
                fates[_STORED].append(best.place)
            else:
                failures |= {key: result} if best.final else {}
                fates[_FINAL if best.final else _PASSING].append(f"{best.place}: {result.cause}")
    write_failures(failures)
    _tell(study, fates, sum(count for name, count in unanswered.items() if _asked(name, answers)))


def _asked(name: str, answers: dict[str, tuple[Model, Call, list[_Answer]]]) -> bool:
    return any(model.name == name for model, _, _ in answers.values())


def _read(file: Path) -> Iterator[tuple[str, _Line | None]]:
    """Yield each line with its place, or None for one that cannot be read, such as a last one that is cut off."""
    with file.open("rb") as lines:
        for number, text in enumerate(lines, start=1):
            try:
                line = _Line.model_validate_json(text.removeprefix(b"\xef\xbb\xbf"))
            except ValidationError:
                yield from [(f"{file}, line {number}", None)] if text.strip() else []
                continue
            if not {"response", "error"} & line.model_fields_set:
                raise MedreproError(
                    f"{file}, line {number}, has no `response`. Name the batch's output, not its input."
                )
            yield f"{file}, line {number}", line


def _answer(place: str, line: _Line, model: Model, call: Call) -> _Answer:
    key, response = os.environ.get(model.api_key_env or "", "").strip(), line.response or _Response(status_code=500)
    if response.status_code == 200 and not line.error:
        result = scrub_result(read_completion(call, json.dumps(response.body), model, model.context), key)
        return _Answer(place, result, final=result.finish_reason is not None)
    said = json.dumps(line.error or response.body)
    cause = error_text(f"{f'HTTP {response.status_code}: ' if line.response else ''}{error_in(said)}", key)
    kind = meaning(response.status_code, said, model.dialect)
    if kind is Meaning.FILTERED:
        return _Answer(place, refusal(call.key, cause))
    return _Answer(place, Failure(call.key, cause), final=kind is Meaning.REJECTED and response.status_code != 200)


def _tell(study: OpenStudy, fates: dict[str, list[str]], unanswered: int) -> None:
    causes = []
    for fate in filter(fates.get, _FATES):
        print(f"{len(fates[fate]):>7,} {fate}")
        causes += [] if fate in (_STORED, _KNOWN) else [f"{fate.partition(':')[0].partition(',')[0]}: {fates[fate][0]}"]
    if unanswered:
        print(f"{unanswered:>7,} calls have no line in these files")
    if causes:
        print(study.told("\n  ".join(["The first of each kind:", *causes])))
    if not any(places for fate, places in fates.items() if fate != _BROKEN):
        raise MedreproError("No line can be read. A batch's output is UTF-8 text, with one JSON object on each line.")
    if not any(fates.get(fate) for fate in (_STORED, _KNOWN, _PASSING, _FINAL)):
        raise MedreproError("No line answers a call of this study. Has params.yaml changed since the export?")
    print("Carry on with `medrepro batch export`, or with `medrepro run` once that finds no calls.")
