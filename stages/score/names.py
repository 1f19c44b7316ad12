"""A number's name, and what it says of the evidence behind it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from schemas.profile import PROFILE, Tags, tasks_among
from schemas.results import (
    AVERAGE,
    FLOORS,
    REFERENCES,
)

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
        """The metric under which its evidence stands."""
        return self.metric.removesuffix(ADJUSTED)

    def rests_on(self, protocol: str, dataset: str, model: str) -> bool:
        """Whether that run's evidence enters it: its own, those of a mean, or the family of a corrected p-value."""
        among = self.is_adjusted or (self.model == AVERAGE and model not in (REFERENCES, FLOORS))
        return protocol == self.protocol and self.dataset in (dataset, AVERAGE) and (among or model == self.model)

    def tasks(self, ids: Iterable[str], profile: Tags) -> list["Name"]:
        """The numbers that a dimension of the profile is made of. Any other number is its own task."""
        if self.protocol != PROFILE:
            return [self]
        return [Name(*task.split("/")) for task in tasks_among(ids, self.model, profile.get(self.condition, []))]
