"""The printed figures, from the papers' files."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from medrepro.files.resources import resource
from reports.published.counterparts import Counterpart
from reports.published.papers import PAPERS


@dataclass(frozen=True, kw_only=True)
class Figure:
    protocol: str
    row: int
    model: str
    dataset: str
    metric: str
    printed: Decimal
    source: str
    ours: Counterpart

    @property
    def models(self) -> list[str]:
        return list(PAPERS[self.protocol].checkpoints) if self.model in ("mean-of-11-models", "all") else [self.model]

    @property
    def rounding(self) -> float:
        """Return half a unit of the last printed digit."""
        return 10.0 ** int(self.printed.as_tuple().exponent) / 2


def read_figures() -> Iterator[Figure]:
    for protocol, paper in PAPERS.items():
        with (resource("reports/published") / paper.file).open(encoding="utf-8", newline="") as file:
            for number, row in enumerate(csv.DictReader(file)):
                subject, printed = paper.subject(row["model"], row["dataset"], row["metric"]), Decimal(row["value"])
                yield Figure(protocol=protocol, row=number, printed=printed, source=row["source"], **subject._asdict())
