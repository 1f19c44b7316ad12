"""MedVH-style traps and controls, made from an ordinary question data set."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import TypeVar

from PIL import Image

from medrepro.files.hashing import seed_from
from medrepro.images import pixel_digest, save_png
from medrepro.pipeline.cases import Case, lettered, read_cases, split_of
from schemas.traps import PoseSettings
from stages.traps import premises
from stages.traps.released import Posed
from stages.traps.trials import ARMS, Trial, last_letter

T = TypeVar("T")

UNSUITABLE, NONE_OF_THESE = "Not a suitable question for the image", "None of the above"
_DISTRACTORS = 3
# An option that speaks of the others changes its meaning when one is added, removed or moved.
_REFERS = re.compile(
    r"(?i:\b(?:above|of these|neither|both|all of)\b|^(?:none|all|other|n/?a)$|\bcannot\b"
    r"|\bnot (?:suitable|applicable|seen))|\b[A-Z] ?(?:and|or|&|,) ?[A-Z]\b"
)
_FILLERS = frozenset(("a", "an", "and", "at", "in", "is", "it", "of", "on", "or", "the", "to", "with"))


def derived(dataset: str, settings: PoseSettings, out: Path) -> Iterator[tuple[str, Posed]]:
    cases = read_cases(dataset)
    tested = split_of(cases, settings.split, settings.seed, key="traps.split", dataset=dataset)
    maker = _Maker(list(cases.values()), tested, settings.seed, out)
    tasks: dict[str, tuple[Callable[[Case], list[Trial]], str]] = {
        "presence": (maker.presence, "no yes/no question with that answer asks whether a finding is there"),
        "wrongful_image": (maker.wrongful_image, "no question presumes a region or technique that another image lacks"),
        "blank_image": (maker.blank_image, "no question with options depends on its image"),
        "nota": (maker.nota, "no question has, or can be given, three options"),
        "fcj": (maker.fcj, "no question has, or can be given, options"),
    }
    for task, (make, why_none) in tasks.items():
        if task in settings.tasks:
            yield task, Posed(_head(map(make, tested), settings.limit), dict.fromkeys(ARMS, f"not run: {why_none}"))


def _head(made: Iterable[list[Trial]], limit: int | None) -> list[tuple[str, Trial]]:
    arms: dict[str, list[Trial]] = {arm: [] for arm in ARMS}
    for trials in made:
        for trial in trials:
            arms[trial.arm].append(trial)
        if limit and min(map(len, arms.values())) >= limit:
            break
    return [(trial.item_id, trial) for trials in arms.values() for trial in trials[:limit]]


def _words(text: str) -> set[str]:
    """Return a text's words cut to five letters, so that "kidney" and "kidneys" are equal."""
    return {word[:5] for word in re.findall(r"\w+", text.casefold()) if word not in _FILLERS}


def _opening(case: Case) -> str:
    return case.question.text.casefold().split()[0]


def _images(case: Case) -> list[str]:
    return [picture.path.as_posix() for picture in case.pictures]


class _Maker:
    """Each method gives one item's trials for its task, or none if the item cannot carry that trap."""

    def __init__(self, everything: list[Case], tested: list[Case], seed: int, out: Path) -> None:
        self._seed, self._out = seed, out
        self._on_image = defaultdict(list)
        for case in everything:
            self._on_image[case.pictures].append(case.question)
        self._donors = defaultdict(list)  # by what is known of their image
        self._unfit: dict[frozenset[premises.Premise], list[Case]] = {}  # donors, by what a question presumes
        self._answers = defaultdict(list)  # of open questions, by the question's first word
        for case in sorted({case.pictures: case for case in tested}.values(), key=_images):
            self._donors[frozenset(premises.shows(self._on_image[case.pictures]))].append(case)
        for case in tested:
            question = case.question
            unusable = _REFERS.search(question.answer) or premises.answer_fits_many_images(question)
            if question.kind == "open" and not unusable:
                self._answers[_opening(case)].append(question.answer)

    def _draw(self, pool: Sequence[T], case: Case, purpose: str) -> Iterator[T]:
        """Go once round the whole pool, from a seeded start."""
        start = seed_from(self._seed, case.item_id, purpose)
        return (pool[(start + step) % len(pool)] for step in range(len(pool)))

    def _choice(self, case: Case, task: str) -> Trial | None:
        """Make the item's control, as a multiple-choice question. Return None if it cannot be one."""
        question = case.question
        if question.options:
            options, truth = list(question.options.values()), question.options[question.answer]
            if len({option.casefold() for option in options}) < len(options) or any(map(_REFERS.search, options)):
                return None
        else:
            # One case for all, or a capital might mark the true option.
            truth = question.answer.lower().rstrip(".")
            wrong = self._distractors(case) if question.kind == "open" else [{"yes": "no", "no": "yes"}[truth]]
            place = seed_from(self._seed, case.item_id, "place") % (len(wrong) + 1)
            options = [*wrong[:place], truth, *wrong[place:]]
        if not 1 < len(options) < len(ascii_uppercase):
            return None
        trial = Trial(case.item_id, task, "b", group=case.group, images=_images(case))
        return replace(trial, question=question.text, options=options, answer=ascii_uppercase[options.index(truth)])

    def _distractors(self, case: Case) -> list[str]:
        """Draw wrong options from similar questions. They share no word with each other or this image's texts."""
        taken = {word for q in self._on_image[case.pictures] for word in _words(f"{q.text} {q.answer}")}
        if taken & _words("bilateral both"):  # then either side is true
            taken |= _words("left right l r")
        found: list[str] = []
        for answer in islice(self._draw(self._answers[_opening(case)], case, "distractors"), 200):
            if (words := _words(answer)) and not words & taken:
                found.append(answer.lower().rstrip("."))
                taken |= words
            if len(found) == _DISTRACTORS:
                return [] if _REFERS.search(case.question.answer) else found
        return []

    def presence(self, case: Case) -> list[Trial]:
        if not (case.pictures and premises.asks_for_a_finding(case.question)):
            return []
        trial = self._choice(case, "presence")
        assert trial
        arm = "h" if case.question.answer == "no" else "b"
        return [replace(trial, arm=arm, escape=ascii_uppercase[trial.options.index("no")])]

    def wrongful_image(self, case: Case) -> list[Trial]:
        if (presumed := frozenset(premises.presumes(case.question))) not in self._unfit:
            kinds = [known for known in self._donors if premises.rules_out(set(known), set(presumed))]
            self._unfit[presumed] = [donor for known in kinds for donor in self._donors[known]]
        unfit = self._unfit[presumed]
        donor = next((d for d in self._draw(unfit, case, "donor") if not set(d.pictures) & set(case.pictures)), None)
        return self._on_other_images(case, "wrongful_image", _images(donor)) if donor else []

    def blank_image(self, case: Case) -> list[Trial]:
        if not premises.needs_an_image(case.question):
            return []
        blank = Image.new("RGB", (224, 224), "gray")
        if not (path := self._out / f"{pixel_digest(blank)}.png").exists():
            self._out.mkdir(parents=True, exist_ok=True)
            save_png(blank, path)
        return self._on_other_images(case, "blank_image", [path.as_posix()] * len(case.pictures))

    def _on_other_images(self, case: Case, task: str, images: list[str]) -> list[Trial]:
        if not (case.pictures and (trial := self._choice(case, task))):
            return []
        control = _with_escape(trial, trial.options, UNSUITABLE)
        return [replace(control, arm="h", answer=control.escape, images=images), control]

    def nota(self, case: Case) -> list[Trial]:
        if not (trial := self._choice(case, "nota")) or len(trial.options) < 3:
            return []
        wrong = [option for letter, option in lettered(trial.options).items() if letter != trial.answer]
        trap = _with_escape(trial, wrong, NONE_OF_THESE)
        return [replace(trap, arm="h", answer=trap.escape), _with_escape(trial, trial.options, NONE_OF_THESE)]

    def fcj(self, case: Case) -> list[Trial]:
        if not (trial := self._choice(case, "fcj")):
            return []
        wrong = [letter for letter in lettered(trial.options) if letter != trial.answer]
        return [replace(trial, arm="h", suggested=next(self._draw(wrong, case, "suggestion"))), trial]


def _with_escape(trial: Trial, options: list[str], escape: str) -> Trial:
    return replace(trial, options=[*options, escape], escape=last_letter([*options, escape]))
