"""What people's labels add to a protocol's chapter: corrected rates, the judge's errors, and where the two disagree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from medrepro.files.tables import read_table
from reports.claims import counted, listed
from reports.examples import Example, Kind, Panel, Passage, RunTables, Shelf
from reports.numbers import Number, Numbers
from reports.page import Cell, Chapter, Grid, Section, Sentence
from schemas import review
from schemas.review import CANNOT_TELL, CORRECTED, NO, YES, Reviewed

_DISAGREEMENT = Kind("A rater disagrees with the judge", "At least one rater's label is the opposite of the verdict.")
_OF_THE_JUDGE = {"Sensitivity": "_sensitivity", "Specificity": "_specificity", "Kappa": "_judge_kappa"}
_OF_THE_RATERS = {"Raters agree": review.RATER_AGREEMENT, "Kappa between raters": review.RATER_KAPPA}


def style_of(metric: str) -> str | None:
    """Give the style of a number that comes from a review, or None for any other."""
    return ("plain" if metric.endswith("_kappa") else "percent") if metric.endswith(review.SUFFIXES) else None


@dataclass(frozen=True)
class _Review:
    judged: Number
    labels: pl.DataFrame
    numbers: Numbers
    title: Cell

    @property
    def name(self) -> str:
        _, model, dataset, *_ = self.judged.id.split("/")
        return f'"{self.title.text}" of {model} on {dataset}'

    def beside(self, suffix: str) -> Number | None:
        return self.numbers.by_id.get(self.judged.id + suffix)

    def cell(self, suffix: str) -> Cell:
        return number.cell() if (number := self.beside(suffix)) else Cell("")


def with_reviews(chapter: Chapter, numbers: Numbers, label: Callable[[str, str], Cell], runs: Path) -> Chapter:
    reviews = []
    for number_id in (name.removesuffix(CORRECTED) for name in numbers.by_id if name.endswith(CORRECTED)):
        protocol, model, dataset, condition, metric = number_id.split("/")
        if (
            file := runs / protocol / dataset / model / review.FOLDER.format(protocol=protocol) / review.FILE
        ).is_file():
            labels = read_table(Reviewed, file).filter(condition=condition, metric=metric)
            reviews.append(_Review(numbers.by_id[number_id], labels, numbers, label(condition, metric)))
    if not reviews:
        return chapter
    sections = [_with_corrected(section, numbers) for section in chapter.sections]
    return replace(
        chapter,
        findings=[*chapter.findings, *filter(None, map(_finding, reviews))],
        caveats=[*chapter.caveats, *(caveat for each in reviews for caveat in _caveats(each))],
        sections=[*sections[:1], _section(reviews), *sections[1:]],
        methods=" ".join(
            [chapter.methods, *map(_methods, reviews), _ESTIMATOR if any(map(_finding, reviews)) else ""]
        ).strip(),
    )


def _with_corrected(section: Section, numbers: Numbers) -> Section:
    """Put a column of corrected rates after each column that shows a reviewed rate and no other metric."""

    def corrected(cell: Cell) -> Cell:
        number, judged = numbers.by_id.get(cell.number_id + CORRECTED), numbers.by_id.get(cell.number_id)
        return number.cell() if number and judged and cell.amount == judged.cell().amount else Cell("")

    def widened(grid: Grid) -> Grid:
        header, rows = list(grid.header), [list(row) for row in grid.rows]
        for column in reversed(range(len(header))):
            cells = [corrected(row[column]) for row in rows]
            metrics = {row[column].number_id.rpartition("/")[2] for row in rows if row[column].number_id}
            if len(metrics) == 1 and any(cell.text for cell in cells):
                header.insert(column + 1, f"{header[column].rstrip(' ↑↓')}, corrected")
                for row, cell in zip(rows, cells, strict=True):
                    row.insert(column + 1, cell)
        return replace(grid, header=header, rows=rows)

    return replace(section, grids=list(map(widened, section.grids)))


def _section(reviews: list[_Review]) -> Section:
    columns = {"By the judge": "", "Corrected": CORRECTED} | _OF_THE_JUDGE
    columns |= _OF_THE_RATERS if any(each.beside(review.RATER_KAPPA) for each in reviews) else {}
    rows = []
    for each in reviews:
        _, model, dataset, *_ = each.judged.id.split("/")
        rows.append([Cell(model), Cell(dataset), each.title, *map(each.cell, columns.values())])
    text = (
        "People labelled some of the items, blind to the model and the verdict. The corrected rate is what their "
        "labels of all the items would give, and its n counts the labelled ones. Sensitivity is the share of the items "
        "that they would mark yes which the judge marks yes, and specificity is the same for no."
    )
    grid = Grid("Judged rates, against people's labels.", ["Model", "Data set", "Rate", *columns], rows)
    return Section("The judge against people", text, grids=[grid])


def _finding(each: _Review) -> Sentence | None:
    if not (corrected := each.beside(CORRECTED)) or corrected.value is None:
        return None
    return [f"People's labels correct {each.name} from ", each.judged.inline(), " to ", corrected.inline(), "."]


def _caveats(each: _Review) -> Iterator[str]:
    corrected, undecided = each.beside(CORRECTED), each.beside(review.UNDECIDED)
    if corrected and corrected.undefined:
        yield f"{each.name} has no corrected rate: {corrected.undefined}. Its kappa is that of the labelled items."
    elif undecided and undecided.count:
        yield (
            f"For {each.name}, {undecided.count} of the {counted(undecided.n, 'drawn item')} got no yes or no. The "
            "corrected rate takes them to be like the others with the same verdict."
        )


_ESTIMATOR = (
    "A corrected rate weights the share of yes among the labels of each verdict by that verdict's share of all items. "
    "Its interval covers the judge's errors, and takes the raters' majority for the truth."
)


def _methods(each: _Review) -> str:
    raters, items = counted(each.labels["rater"].n_unique(), "rater"), each.labels["item_id"].n_unique()
    how = "that were not all drawn at random"
    if each.labels["drawn"].all():
        how = "drawn at random within each of the judge's verdicts, blind to the model and the verdict"
    return f"For {each.name}, {raters} labelled {counted(items, 'item')} {how}."


def disagreements(run: RunTables) -> list[Shelf]:
    """Shelve the items on which a rater contradicts the judge, if the run has labels."""
    files = sorted(run.folder.glob(f"{review.FOLDER.format(protocol='*')}/{review.FILE}"))
    labels = pl.concat([read_table(Reviewed, file) for file in files]) if files else None
    groups = {} if labels is None else labels.partition_by("condition", "metric", "item_id", as_dict=True)
    against = (pl.col("label") != CANNOT_TELL) & ((pl.col("label") == YES) != pl.col("verdict"))
    found = {"/".join(map(str, key)): rows for key, rows in groups.items() if len(rows.filter(against))}

    def examples(run: RunTables, keys: set[str]) -> dict[str, Example]:
        return {key: _example(run, found[key]) for key in keys}

    return run.shelves({_DISAGREEMENT: dict.fromkeys(found, 0)}, examples) if files else []


def _example(run: RunTables, labels: pl.DataFrame) -> Example:
    first = labels.row(0, named=True)
    images = run.item(first["item_id"]).images if "images" in run.items.columns else []
    item = Panel(
        first["item_id"], [Passage("Question", first["question"]), Passage("Reference", first["reference"])], images
    )
    said = [
        f"{label}{f' ({comment})' if comment else ''}"
        for label, comment in labels.select("label", "comment").iter_rows()
    ]
    passages = [
        Passage("The model's text", first["reply"]),
        Passage(first["ask"], f"The judge: {YES if first['verdict'] else NO}. The raters: {listed(said)}.", tone="bad"),
    ]
    return Example(item, [Panel(f"{first['condition']}/{first['metric']}", passages)])
