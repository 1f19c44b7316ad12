"""How a protocol is declared. Its links, gates, call counts, evidence folders and dvc.yaml entries follow from this.

In a pattern such as `gold-{dataset}`, `{dataset}` and `{model}` stand for the names of one step.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from medrepro.calls.types import Decoding
from medrepro.engines.entry import Model
from medrepro.engines.trial import RequestShape
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.authors import Repository
from medrepro.pipeline.links import Link, behind_links, member_links, model_links, replies_link, users_path, with_voters
from medrepro.pipeline.runner import run_passes
from medrepro.pipeline.workload import Workload, measure
from schemas.params import Params
from schemas.protocol import Block, Judging, SplitBlock
from schemas.replies import CallSettings, Passes
from schemas.report import Scope
from schemas.review import FOLDER as REVIEW_FOLDER
from schemas.review import JudgedRate, ReviewSettings

B = TypeVar("B", bound=Block)
C = TypeVar("C", bound=Config)
Models = Mapping[str, Model]
Unseen = Mapping[str, int] | None  # for a data set that is still to be downloaded, its number of items by split


def _judged(step: "Step[Any]") -> list[RequestShape]:
    return [RequestShape(getattr(step.block, "judging", Judging()).decoding, system=True)]


def _asked(step: "Step[Any]") -> list[RequestShape]:
    return [RequestShape(Decoding(0.0, 1.0, 256), images=1)]


@dataclass(frozen=True)
class Role(Generic[B]):
    """A model that works beside the tested ones, such as a judge. `model` names it, or gives None if it has no work."""

    name: str
    model: Callable[["Step[B]"], str | None]
    shapes: Callable[["Step[B]"], Iterable[RequestShape]] = _judged  # of its requests, to try a server with
    may_be_imported: bool = False  # the protocol's own checks say when an `engine: file` model can fill it
    linked: bool = True  # False if its model has the tested one's files, and so needs no links of its own


@dataclass(frozen=True, kw_only=True)
class UserFile:
    """A file that params.yaml may name under `key`. The stage reads it through a link of that name in .sources/."""

    link: str
    key: str
    holds: Literal["rows", "replies"] | None = None  # of the data set, or of the tested model; the gates guard those
    remedy: str = ""  # a sentence on where to get it, if it is missing


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[B]):
    """One entry of dvc.yaml. It runs once for each data set, each tested model on each, each adapter or review."""

    name: str
    module: str  # under stages/, with a function `run`
    settings: Callable[["Step[B]", Models], Config]
    per: Literal["dataset", "model", "adapter", "review"] = "model"
    folder: str = "{model}"  # what stands for the model in its output's path and in the ids of its numbers
    shared_settings: bool = False  # all its steps read one settings file
    asks_tested_model: bool = True
    shapes: Callable[["Step[B]"], Iterable[RequestShape]] = _asked  # of its requests to the tested model
    takes_imported: bool = False  # it can score the replies of an `engine: file` model
    imports_folder: bool = False  # those replies are a folder of results, and not a table
    roles: Sequence[Role[B]] = ()
    files: Sequence[UserFile] = ()
    inputs: Sequence[str] = ()  # an earlier stage's name, with a file of its output if need be, or a path in artifacts/
    writes_evidence: bool = True
    writes_adapter: bool = False
    arguments: Sequence[str] = ()  # for `run`, before the names of the step
    own_code: Callable[[B], Mapping[str, Path]] = lambda _: {}  # the study's files that it runs, by condition or "*"


def measured(steps: Sequence["Step[Any]"], unseen: Unseen) -> list[Workload]:
    """Count the calls of stages that each ask the tested model about once per item."""
    found = []
    for step in steps:
        if unseen is None:
            step.run()
        items = step.block.tested(unseen or {}) if isinstance(step.block, SplitBlock) else 0
        found.append(measure(step.name, step.model, items, 50, step.output))
    return found


@dataclass(frozen=True, kw_only=True)
class Protocol(Generic[B]):
    """A protocol. Each file named `protocol.py` under stages/ holds one, as `PROTOCOL`."""

    name: str
    block: type[B]  # its keys in params.yaml
    stages: Sequence[Stage[B]]
    order: int = 100  # of its chapter and its stages
    shares_block_of: str | None = None  # the protocol whose block it reads, if it has none of its own
    faults: Callable[[B, Params], Iterable[str]] = lambda *_: []  # yields one message per invalid key of its block
    design: Callable[[B, Params, Models], Scope] | None = None  # for reports/<name>; None gives a plain chapter
    # Counts one data set's calls in a dry run. As "module:function", it is imported only then.
    workloads: Callable[[Sequence["Step[B]"], Unseen], list[Workload]] | str = measured
    questions: str | None = None  # "module:function" for `medrepro items`, if it does not ask the data set's own
    judged: Sequence[JudgedRate] = ()  # its rates that `medrepro review` can have people check
    stale_labels: str | None = None  # "module:function" that checks, in a dry run, label files of its own
    repository: Repository | None = None  # its authors', if its block is a `PublishedBlock`
    without_own_code: Callable[[B], B] = lambda block: block  # for a replay that may not run the study's files

    @property
    def key(self) -> str:
        return self.shares_block_of or self.name

    @property
    def review_settings(self) -> ReviewSettings:
        return ReviewSettings(rates=list(self.judged), questions=self.questions)

    @cached_property
    def review_stage(self) -> Stage[B]:
        """Return the stage that joins people's labels to a run. It is in dvc.yaml only while `reviews` names some."""
        name = REVIEW_FOLDER.format(protocol=self.name)
        return Stage(
            name=name,
            module="review",
            per="review",
            arguments=[self.name],
            inputs=[stage.name for stage in self.stages],
            asks_tested_model=False,
            files=[
                UserFile(
                    link=f"{name}-{{dataset}}-{{model}}",
                    key=f"reviews.{self.name}.{{dataset}}.{{model}}",
                    holds="replies",
                )
            ],
            settings=lambda *_: self.review_settings,
            shared_settings=True,
        )

    def block_in(self, params: Params) -> B:
        block = params.blocks[self.key]
        assert isinstance(block, self.block)
        return block

    def steps(self, params: Params) -> list["Step[B]"]:
        """List every run of its stages, each after those whose outputs it reads."""
        block = self.block_in(params)
        names: dict[str, Iterable[tuple[str, str]]] = {
            "dataset": [(dataset, "") for dataset in block.datasets],
            "model": list(product(block.datasets, block.models)),
            "adapter": [(dataset, adapter) for adapter, dataset in params.trained_on.items()],
        }
        reviewed = params.reviews.get(self.name, {})
        names["review"] = [(dataset, model) for dataset, model in names["model"] if model in reviewed.get(dataset, {})]
        stages = [*self.stages, self.review_stage]
        return [Step(self, stage, params, *each) for stage in stages for each in names[stage.per]]


@dataclass(frozen=True, eq=False)
class Step(Generic[B]):
    """One run of a stage. `model` is empty for a stage that runs once per data set."""

    protocol: Protocol[B]
    stage: Stage[B]
    params: Params
    dataset: str
    model: str

    @property
    def block(self) -> B:
        return self.protocol.block_in(self.params)

    @property
    def name(self) -> str:
        """Return the name that DVC gives it, such as `trace@vqa-rad-smolvlm`."""
        suffix = f"{self.dataset}-{self.model}" if self.stage.per in ("model", "review") else self.model or self.dataset
        return f"{self.stage.name}@{suffix}"

    @property
    def arguments(self) -> list[str]:
        return [*self.stage.arguments, self.dataset, *([self.model] if self.model else [])]

    @property
    def settings_file(self) -> Path:
        names = [] if self.stage.shared_settings else [self.model or self.dataset]
        return paths.settings(self.stage.name, *names)

    @property
    def output(self) -> Path:
        return self._output_of(self.stage)

    @property
    def inputs(self) -> list[Path]:
        """List the artifacts that it reads beside its settings, its data set and its links."""
        earlier = {stage.name: self._output_of(stage) for stage in self.protocol.stages}
        parts = (Path(self._fill(pattern)).parts for pattern in self.stage.inputs)
        return [Path(earlier.get(first, first), *rest) for first, *rest in parts]

    @property
    def helpers(self) -> list[str]:
        """Name the models that have work in its roles."""
        return [name for role in self.stage.roles if (name := role.model(self))]

    @property
    def readers(self) -> list[str]:
        """Name every model that it sends the data set's rows, or replies to them."""
        return with_voters(self.params, [self.model, *self.helpers] if self.stage.asks_tested_model else self.helpers)

    @property
    def passes(self) -> Passes:
        """Say how it is run. It is repeated only if its tested model can give other replies then."""
        if self.stage.per != "model" or (entry := self.params.models.get(self.model)) is None:
            return Passes()
        own = entry.decoding.temperature if entry.decoding else None
        samples = not entry.is_imported and (self.block.samples if own is None else own > 0)
        prompts = entry.prompts if self.stage.asks_tested_model else None
        return Passes(repeats=self.params.repeats if samples else 1, prompts=prompts)

    @property
    def evidence(self) -> list[Path]:
        repeats = range(1, self.passes.repeats + 1) if self.stage.writes_evidence else ()
        return [paths.in_repeat(self.output, repeat) / "evidence.parquet" for repeat in repeats]

    def shapes_for(self, name: str) -> list[RequestShape]:
        askers = [r.shapes for r in self.stage.roles if name in with_voters(self.params, [r.model(self) or ""])]
        if self.stage.asks_tested_model and name in with_voters(self.params, [self.model]):
            askers.append(self.stage.shapes)
        return [shape for shapes in askers for shape in shapes(self)]

    def links(self) -> list[Link]:
        """List the links through which DVC watches the user's models and files for it."""
        found = model_links(self.params, self.model, "model", self.model) if self.stage.asks_tested_model else []
        if self.stage.takes_imported:
            found.append(replies_link(self.params, self.dataset, self.model, folder=self.stage.imports_folder))
        for role in self.stage.roles:
            found += model_links(self.params, role.model(self), role.name) if role.linked else []
        # These come from the block and not from the step's names, since one entry of dvc.yaml serves all the steps.
        judges = [getattr(self.block, "judge", None) or ""] if self.stage.roles else []
        found += member_links(self.params, self.block.models if self.block.tests_judges else judges)
        for file in self.stage.files:
            key = [self._fill(part) for part in file.key.split(".")]  # split first, since a name may hold a dot
            path: object = self.params
            for part in key:
                path = path.get(part) if isinstance(path, Mapping) else getattr(path, part, None)
            found.append(
                Link(
                    place=paths.link(self._fill(file.link)),
                    key=".".join(key),
                    target=users_path(path if isinstance(path, str) else None),
                    rows_of=self.dataset if file.holds else None,
                    replies_of=self.model if file.holds == "replies" else None,
                    remedy=file.remedy,
                )
            )
        return found

    def calling(self, kind: type[C], models: Models, role: Role[B] | None = None, **given: Any) -> C:
        """Make the settings for calls to the tested model, or to the one in that role. See `filled`."""
        assert issubclass(kind, CallSettings)
        name = (role.model(self) or "") if role else self.model
        model = behind_links(models[name], *([role.name] if role else ["model", name]))
        given |= {"model": model, "repeats": 1 if role else self.passes.repeats}
        return filled(kind, self.block, seed=self.params.seed, max_failed=self.params.max_failed, **given)

    def run(self) -> None:
        run_passes(self.stage.module, self.arguments, self.passes)

    def _output_of(self, stage: Stage[B]) -> Path:
        if stage.writes_adapter:
            return paths.adapter(self.model)
        return paths.run_folder(self.protocol.name, self.dataset, self._fill(stage.folder), stage.name)

    def _fill(self, pattern: str) -> str:
        return pattern.format(dataset=self.dataset, model=self.model)


def filled(kind: type[C], block: Config, **given: Any) -> C:
    """Make settings from the values given. Any other field takes the value that the block has under its name."""
    return kind(**{name: getattr(block, name) for name in kind.model_fields if hasattr(block, name)} | given)
