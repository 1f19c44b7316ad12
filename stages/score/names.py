"""A number's name, and what it says of the evidence behind it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from schemas.profile import PROFILE, Tags, tasks_among
from schemas.results import AVERAGE, FLOORS, REFERENCES

ADJUSTED = "_bonferroni"

Row = dict[str, Any]


class Name(NamedTuple):
    protocol: str
    model: str
    dataset: str
    condition: str
    metric: str

    def columns(self) -> Row:
        return self._asdict() | {"id": "/".join(self)}

    @property
    def is_adjusted(self) -> bool:
        return self.metric.endswith(ADJUSTED)

    @property
    def measured(self) -> str:
        """Name the metric under which this number's evidence is stored."""
        return self.metric.removesuffix(ADJUSTED)

    def rests_on(self, protocol: str, dataset: str, model: str) -> bool:
        """Say whether that run's evidence enters this number, directly or through a mean or a correction."""
        among = self.is_adjusted or (self.model == AVERAGE and model not in (REFERENCES, FLOORS))
        return protocol == self.protocol and self.dataset in (dataset, AVERAGE) and (among or model == self.model)

    def tasks(self, ids: Iterable[str], profile: Tags) -> list["Name"]:
        """List the numbers that a profile dimension averages. Any other number is its own only task."""
        if self.protocol != PROFILE:
            return [self]
        return [Name(*task.split("/")) for task in tasks_among(ids, self.model, profile.get(self.condition, []))]
