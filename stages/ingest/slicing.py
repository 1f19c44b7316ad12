"""The values of the columns that a data set's entry names under `slices`. The shared report names them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from medrepro.files.content import ContentError
from schemas.slices import KIND, LONGEST_VALUE, MOST_VALUES
from stages.ingest.fields import folded
from stages.ingest.rows import Row, TextRow


def slice_rows(
    columns: Sequence[str], rows: Sequence[Row | TextRow], items: Sequence[Mapping[str, Any]], notes: list[str]
) -> Iterator[dict[str, str]]:
    """Yield each item's value in each column, and add to `notes`. The limits hold for all rows, whatever the sample."""
    for column in sorted(columns):
        values = {item["item_id"]: item["kind"] for item in items} if column == KIND else _values(column, rows)
        found = [{"item_id": i["item_id"], "column": column, "value": values.get(i["item_id"], "")} for i in items]
        if empty := sum(not row["value"] for row in found):
            notes.append(
                f"{empty:,} of {len(found):,} items have no value under {column}, and are in none of its slices."
            )
        yield from (row for row in found if row["value"])


def _values(column: str, rows: Sequence[Row | TextRow]) -> dict[str, str]:
    """Map item ids to their values. Those that differ only in case or spacing take their commonest spelling."""
    values = {row.item_id: value for row in rows if (value := " ".join(row.labels.get(column, "").split()))}
    for row in (row for row in rows if len(values.get(row.item_id, "")) > LONGEST_VALUE):
        raise ContentError(
            f"{row.source_file}, row {row.source_row}: its {column} has over {LONGEST_VALUE} characters, too many to "
            "name a slice. Shorten it, or take that column out of `slices`"
        )
    spellings = {folded(value): value for value, _ in reversed(Counter(sorted(values.values())).most_common())}
    if not spellings:
        raise ContentError(f"no row of {rows[0].source_file} has a value under {column}. Take it out of `slices`")
    if len(spellings) > MOST_VALUES:
        raise ContentError(
            f"{rows[0].source_file}: {column} has {len(spellings):,} values, and a slice's column may have "
            f"{MOST_VALUES}. Take it out of `slices`"
        )
    return {item_id: spellings[folded(value)] for item_id, value in values.items()}
