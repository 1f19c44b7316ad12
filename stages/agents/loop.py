"""The tool loop: at each step the model calls one tool or gives its final answer."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from medrepro.answers import visible_text
from medrepro.answers.objects import last_object
from medrepro.calls import shapes
from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Program, Request, Unusable
from schemas.agents import AgentSettings

prompt = Prompts("stages/agents/prompts")

Marks = dict[str, float | tuple[float, float] | None]
"""What an episode adds to each metric: a value, a count out of another, or None outside its denominator."""


class BadStep(Exception):
    """A step that breaks the rules. The message is shown to the model."""


@dataclass(frozen=True)
class Step:
    outcome: str  # ok, error or blocked, from a tool; or else unreadable or final
    result: str
    _: KW_ONLY
    shown: tuple[str, ...] = ()  # the ids of the passages or studies in the result
    tool: str = ""
    argument: str = ""
    reply: str = ""
    truncated: bool = False


@dataclass(frozen=True)
class Tool:
    run: Callable[[str], Step]
    argument: str = ""  # its name, if it takes one
    longest: int = 0  # under a schema


@dataclass(frozen=True)
class Episode:
    steps: list[Step] = field(default_factory=list)
    finished: bool = False
    final: Any = None

    def shown_by(self, *tools: str) -> set[str]:
        return {name for step in self.steps if step.tool in tools for name in step.shown}


@dataclass(frozen=True)
class Game:
    """The rules that an environment's tasks share."""

    system: str
    budget: int
    final_shape: shapes.Shape
    read_final: Callable[[Any], Any]  # or raises BadStep


@dataclass(frozen=True)
class Task:
    item_id: str
    condition: str
    _: KW_ONLY
    group: str
    text: str
    truth: str  # for readers of the episode
    game: Game
    tools: Mapping[str, Tool]
    grade: Callable[[Episode], Marks]
    broken: str = ""  # why it cannot be scored, through no fault of the model's


def play(task: Task, settings: AgentSettings) -> Program[tuple[Episode, Marks]]:
    if task.broken:
        raise Unusable(task.broken)
    opening = (Message("system", (task.game.system,)), Message("user", (task.text,)))
    decoding, schema = Decoding(0.0, 1.0, settings.max_tokens), _schema(task) if settings.structured else None
    steps, memory, final = list[Step](), _Memory(settings.memory), None
    for left in reversed(range(task.game.budget)):
        reply = yield Request((*opening, *memory.messages()), decoding, "agents", schema=schema)
        truncated = reply.finish_reason == "length"
        try:
            step, final = _act(task, reply.text, truncated=truncated)
        except BadStep as error:
            step = Step("unreadable", f"Error: {error}")
        step = replace(step, reply=reply.text, truncated=truncated)
        steps.append(step if step.outcome == "final" else memory.add(step, left))
        if step.outcome == "final":
            break
    episode = Episode(steps, steps[-1].outcome == "final", final)
    return episode, task.grade(episode)


def _schema(task: Task) -> str:
    final = shapes.record(final=task.game.final_shape)
    calls = [
        shapes.record(
            tool=shapes.one_of([name]),
            args=shapes.record(**{tool.argument: shapes.text(tool.longest)} if tool.argument else {}),
        )
        for name, tool in task.tools.items()
    ]
    return shapes.schema(shapes.either(*calls, final) if calls else final)


def _act(task: Task, reply: str, *, truncated: bool) -> tuple[Step, Any]:
    sent = last_object(reply, lambda found: "tool" in found or "final" in found, truncated=truncated)
    if sent is None or ("tool" in sent and "final" in sent):
        raise BadStep(f"reply with one JSON object that has {'either `tool` or `final`' if task.tools else '`final`'}.")
    if "final" in sent:
        return Step("final", ""), task.game.read_final(sent["final"])
    name, argument = sent["tool"], sent.get("args")
    if not isinstance(name, str) or name not in task.tools:
        raise BadStep(f"there is no such tool. The tools are: {', '.join(task.tools) or 'none'}.")
    tool = task.tools[name]
    if isinstance(argument, dict):
        argument = argument.get(tool.argument)
    if tool.argument and type(argument) not in (str, int):
        raise BadStep(f"`args` must hold text under `{tool.argument}`.")
    argument = str(argument) if tool.argument else ""
    return replace(tool.run(argument), tool=name, argument=argument), None


class _Memory:
    """The latest steps that fit in so many characters, so that a long episode does not overrun the model's context."""

    def __init__(self, size: int) -> None:
        self._size, self._turns = size, deque[tuple[str, str, Step]]()

    def add(self, step: Step, left: int) -> Step:
        """Remember a step, and return it as the model is told it. A result still in view is not repeated."""
        said = visible_text(step.reply).strip() or "(nothing)"
        brief = replace(step, result="You have made this call before, and its result is above.")
        self._push(said, brief, left)
        self._turns.pop()
        if step.outcome == "ok" and any(_call(earlier) == _call(step) for _, _, earlier in self._turns):
            step = brief
        self._push(said, step, left)
        return step

    def _push(self, said: str, step: Step, left: int) -> None:
        self._turns.append((said, prompt("result", result=step.result, left=left), step))
        while len(self._turns) > 1 and sum(len(own) + len(told) for own, told, _ in self._turns) > self._size:
            self._turns.popleft()

    def messages(self) -> list[Message]:
        return [m for said, told, _ in self._turns for m in (Message("assistant", (said,)), Message("user", (told,)))]


def _call(step: Step) -> tuple[str, str, str]:
    return step.tool, step.argument, step.result
