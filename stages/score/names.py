"""A number's name, and what it says of the evidence behind it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from schemas.profile import PROFILE, Tags, tasks_among
from schemas.results import AVERAGE, BONFERRONI, FLOORS, HOLM, P_VALUE, REFERENCES, REPEAT_SD, REPEAT_SE, ScoreSettings

Row = dict[str, Any]


class Name(NamedTuple):
    protocol: str
    model: str
    dataset: str
    condition: str
    metric: str

    def columns(self) -> Row:
        return self._asdict() | {"id": "/".join(self)}

    def suffixed(self, suffix: str) -> "Name":
        return self._replace(metric=self.metric + suffix)

    def measured(self, settings: ScoreSettings) -> "Name":
        """Name the number that this one is a p-value, a correction or a spread of. Any other number is itself."""
        suffixes = (HOLM, P_VALUE) if self.model in settings.contrasts else (BONFERRONI, REPEAT_SD, REPEAT_SE)
        return self._replace(metric=self.metric.removesuffix(next(filter(self.metric.endswith, suffixes), "")))

    def sources(self, ids: Iterable[str], settings: ScoreSettings) -> list["Name"]:
        """List the numbers whose evidence enters this one. In them, `average` stands for every model or data set."""
        name, ids = self.measured(settings), list(ids)
        if self.metric.endswith(BONFERRONI):
            name = name._replace(model=AVERAGE)
        contrasts = [settings.contrasts[self.model]] if self.model in settings.contrasts else []
        if contrasts and self == name.suffixed(HOLM):
            name, contrasts = name._replace(dataset=AVERAGE), list(settings.contrasts.values())
        models = dict.fromkeys(model for each in contrasts for model in (each.a, each.b)) or [name.model]
        return [task for model in models for task in name._replace(model=model).tasks(ids, settings.profile)]

    def rests_on(self, protocol: str, dataset: str, model: str) -> bool:
        """Say whether that run's evidence enters this number, which is one of the `sources` of another."""
        among = self.model == AVERAGE and model not in (REFERENCES, FLOORS)
        return protocol == self.protocol and self.dataset in (dataset, AVERAGE) and (among or model == self.model)

    def tasks(self, ids: Iterable[str], profile: Tags) -> list["Name"]:
        """List the numbers that a profile dimension averages. Any other number is its own only task."""
        if self.protocol != PROFILE:
            return [self]
        return [Name(*task.split("/")) for task in tasks_among(ids, self.model, profile.get(self.condition, []))]
