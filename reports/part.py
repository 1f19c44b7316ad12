"""What a protocol gives the report. Each has a package here that defines one `PART`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from medrepro.engines.entry import Model
from reports.examples import RunTables, Shelf
from reports.glossary import name_of, of_metric
from reports.numbers import Numbers
from reports.page import Chapter, Section, Sentence
from schemas.report import Scope

D = TypeVar("D", bound=Scope)
Models = Mapping[str, Model]


@dataclass(frozen=True, kw_only=True)
class Part(Generic[D]):
    title: str
    design: type[D]  # what the report is told of the protocol, beside its numbers
    sections: Callable[[D, Models, Numbers, Path], list[Section]]  # draws its figures into the folder
    caveats: Callable[[D, Models, Numbers], Iterable[str]]
    methods: Callable[[D, Models, Numbers], str]
    style_of: Callable[[str], str] = lambda _: "percent"  # a metric's style, for tables, sentences and macros alike
    headlines: Sequence[str] = ()  # patterns of condition/metric, for the chapters on contrasts, slices and repeats
    overview: Sequence[str] = ()  # patterns for the report's opening picture; by default, the first headline
    floors: Callable[[str, str], Sequence[tuple[str, str]]] = lambda *_: ()  # of such a condition and metric
    condition_title: Callable[[str], str] = str  # for a headline's label; empty where the metric's name says enough
    paper: tuple[str, str] | None = None  # its name, and its key in references.bib
    findings: Callable[[D, Numbers], Iterable[Sentence]] = lambda *_: []
    roles: Callable[[D], Mapping[str, str | None]] = lambda _: {}  # the models that work beside the tested ones
    examples: Callable[[RunTables], Iterable[Shelf]] = lambda _: []

    def label(self, protocol: str, condition: str, metric: str) -> str:
        """Name a number in words, or by the end of its id if its metric has no definition."""
        if not (parts := of_metric(protocol, condition, metric)):
            return f"{condition}/{metric}"
        return ": ".join(filter(None, [self.condition_title(condition), name_of(parts)]))

    def chapter(self, design: D, models: Models, numbers: Numbers, folder: Path) -> Chapter:
        return Chapter(
            self.title,
            list(self.findings(design, numbers)),
            list(dict.fromkeys(self.caveats(design, models, numbers))),
            self.sections(design, models, numbers, folder),
            self.methods(design, models, numbers),
        )
