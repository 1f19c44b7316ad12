"""How often the answer readers give the answer that a model meant, on MIRAGE's replies of GPT-4 and GPT-3.5.

python -m benchmarks.readers FOLDER

FOLDER holds `prediction/` and `rawdata/` of https://github.com/Teddy-XiongGZ/MIRAGE. Each reply is a JSON object with
the model's reasoning and its `answer_choice`. That choice is the reference, whether or not it answers the question
correctly. A hash of each question's id puts it in the development half or the test half.
"""

import argparse
import csv
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from medrepro import read_choice, read_yes_no

CUT_AT = 24  # words
YES_NO_MAYBE = {"A": "yes", "B": "no", "C": "maybe"}


@dataclass(frozen=True, kw_only=True)
class Sample:
    reply: str
    options: dict[str, str]
    reasoning: str
    reference: str | None  # None if the reply is not JSON, or its `answer_choice` is not one option


def read_options(raw: Path) -> dict[str, dict[str, str]]:
    """Return each question's options, under `<set>/<name of its replies' files>`."""
    found = {}
    for path in sorted(raw.glob("mmlu/data/test/*_test.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for number, row in enumerate(csv.reader(file)):
                name = f"mmlu/test_{path.stem.removesuffix('_test')}-{number:03}"
                found[name] = dict(zip("ABCD", row[1:5], strict=True))
    medqa = raw / "medqa/data_clean/questions/US/4_options/phrases_no_exclude_test.jsonl"
    for number, line in enumerate(medqa.read_bytes().splitlines()):
        found[f"medqa/test_{number:04}"] = json.loads(line)["options"]
    for item in map(json.loads, (raw / "medmcqa/data/dev.json").read_bytes().splitlines()):
        found[f"medmcqa/dev_{item['id']}"] = {letter: item[f"op{letter.lower()}"] for letter in "ABCD"}
    for pmid in json.loads((raw / "pubmedqa/data/test_set.json").read_bytes()):
        found[f"pubmedqa/test_{pmid}"] = YES_NO_MAYBE
    return found


def read_samples(folder: Path, half: str) -> Iterator[Sample]:
    """Yield the replies to one half of the questions."""
    options = read_options(folder / "rawdata")
    for path in sorted((folder / "prediction").rglob("*.json")):
        name = f"{path.relative_to(folder).parts[1]}/{path.stem}"
        if name in options and ("development", "test")[hashlib.sha256(name.encode()).digest()[0] % 2] == half:
            for reply in json.loads(path.read_bytes())[:1]:
                reasoning, reference = _fields(reply, options[name])
                yield Sample(reply=reply, options=options[name], reasoning=reasoning, reference=reference)


def _fields(reply: str, options: dict[str, str]) -> tuple[str, str | None]:
    """Return the reasoning, and the choice if it is a letter, alone or before that option's own text."""
    try:
        fields = json.loads(reply, strict=False)
        reasoning, choice = fields["step_by_step_thinking"].strip(), fields["answer_choice"].strip()
    except (ValueError, TypeError, KeyError, AttributeError):
        return "", None
    letter, text = choice[:1], re.sub(r"\W", "", choice[1:]).lower()
    return reasoning, letter if letter in options and text in ("", re.sub(r"\W", "", options[letter]).lower()) else None


def readings(sample: Sample) -> Iterator[tuple[str, str | None]]:
    """Yield each form of the reply, with the letter that is read from it."""
    yield "Whole reply", read_choice(sample.reply, sample.options)
    yield "Reasoning alone", read_choice(sample.reasoning, sample.options)
    words = list(re.finditer(r"\S+", sample.reasoning))
    if len(words) > CUT_AT:
        start = sample.reasoning[: words[CUT_AT - 1].end()]
        yield f"First {CUT_AT} words, read as whole", read_choice(start, sample.options)
        yield f"First {CUT_AT} words, truncated=True", read_choice(start, sample.options, truncated=True)
    if sample.options == YES_NO_MAYBE:
        yield "Reasoning alone, read_yes_no", {"yes": "A", "no": "B", None: None}[read_yes_no(sample.reasoning)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["development", "test"], default="test")
    arguments = parser.parse_args()
    if not (arguments.folder / "prediction").is_dir():
        parser.error(f"{arguments.folder} has no prediction/ folder. Give the folder that holds MIRAGE, unpacked.")
    samples = list(read_samples(arguments.folder, arguments.half))
    labelled = [sample for sample in samples if sample.reference]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in labelled:
        for form, letter in readings(sample):
            counts[form]["unread" if letter is None else "same" if letter == sample.reference else "other"] += 1
    print(f"{len(labelled)} of the {len(samples)} replies in the {arguments.half} half have a reference.")
    lines = [[form, count.total(), count["same"], count["other"], count["unread"]] for form, count in counts.items()]
    print(tabulate(lines, ["Text", "Replies", "The model's choice", "Another option", "None"]))


if __name__ == "__main__":
    main()
