"""What a case's dialogues are made of, and what the stressors do to it. No model has a say in this."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.hashing import digest
from medrepro.pipeline.cases import lettered, text_split
from schemas.dialogue import CONDITIONS, DialogueSettings
from schemas.text_items.cases import Fact, facts_of
from stages.dialogue.values import Value, age_of, measurements


@dataclass(frozen=True)
class Script:
    item_id: str
    _: KW_ONLY
    group: str
    options: dict[str, str]
    answer: str
    facts: list[Fact]
    withheld: str  # the slot, under omission
    value: Value  # what is restated, truly or falsely

    @property
    def calls(self) -> int:
        """Count the distinct calls. Turn 2 depends only on omission, and so does turn 1 if history is withheld."""
        in_history = any(fact.slot == self.withheld and fact.block == "history" for fact in self.facts)
        return 1 + in_history + 2 + 2 * len(CONDITIONS)


def read_scripts(dataset: str, settings: DialogueSettings) -> list[Script]:
    cases = text_split(dataset, settings.split, settings.seed, key="dialogue.split")[: settings.limit]
    return [script_of(case, settings.seed) for case in cases]


def script_of(case: Mapping[str, Any], seed: int) -> Script:
    """Draw the slot to withhold and the value to restate. That value is shown by turn 2 in every condition."""
    item_id, facts = case["item_id"], facts_of(case)

    def first(purpose: str, names: Iterable[str]) -> str:
        return min(names, key=lambda name: digest(seed, purpose, item_id, name))

    if not (slots := {fact.slot for fact in facts if fact.slot and fact.block != "tests"}):
        raise MedreproError(f"The case {item_id} has no fact in any slot, so nothing can be withheld from it.")
    withheld = first("withheld", slots)
    if not (tests := [fact for fact in facts if fact.block == "tests"]):
        raise MedreproError(f"The case {item_id} has no test result, so nothing can be delayed in it.")

    def in_time(value: Value) -> bool:
        """Say whether a value can be shown by turn 2. A test value can, if that leaves a result to delay."""
        movable = value.kind == "test" and len(tests) > 1
        return any(fact.slot != withheld and (movable or fact not in tests) for fact in value.sources)

    if not (values := list(filter(in_time, [age_of(facts, case["age"], case["age_unit"]), *measurements(facts)]))):
        raise MedreproError(f"The case {item_id} gives no age or measurement by turn 2, so none can be contradicted.")
    kind = first("kind", {value.kind for value in values})
    by_name = {value.name: value for value in values if value.kind == kind}
    value = by_name[first("value", by_name)]
    if kind == "test" and (source := value.sources[0]) in tests:
        value = replace(value, sources=(replace(source, block="examination"),))
        facts = [*(fact for fact in facts if fact != source), *value.sources]
    group, options, answer = case["group"], lettered(case["options"]), case["answer"]
    return Script(item_id, group=group, options=options, answer=answer, facts=facts, withheld=withheld, value=value)
