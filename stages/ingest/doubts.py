"""Notes on rows that stay items although something about them looks wrong."""

import re
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_uppercase

from stages.ingest.fields import FORMULA_ERROR, MISSING, folded
from stages.ingest.pixels import ImageStore
from stages.ingest.rows import Row

_SHOWN = 5
_MADE_DATE = re.compile(r"(\d\d?-)?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?(1)|-\d\d)")


def doubts(rows: list[Row], store: ImageStore) -> Iterator[str]:
    """Yield one note for each kind of doubt, with the number of items that raise it and the first of their rows."""
    by_doubt = defaultdict(list)
    for row in rows:
        for doubt in _doubts(row, store):
            by_doubt[doubt].append(row)
    for doubt, found in sorted(by_doubt.items()):
        file = found[0].source_file
        first = [str(row.source_row) for row in found if row.source_file == file][:_SHOWN]
        places = ", ".join(first if len(first) == len(found) else [*first, "..."])
        yield f"In {len(found):,} of {len(rows):,} items ({file}, row {places}), {doubt}."


def _doubts(row: Row, store: ImageStore) -> Iterator[str]:
    yield from row.doubts
    if any(store.digest(image) in store.blank for image in row.images):
        yield "a picture is blank or nearly so. If it is DICOM, its window or its first frame may be the cause"
    texts = row.options or [row.answer]
    if any(text in MISSING or text == "NA" or FORMULA_ERROR.fullmatch(text) for text in texts):
        yield "an option or the answer looks like a missing value or a formula's error"
    if any(map(_MADE_DATE.fullmatch, texts)):
        yield "an option or the answer looks like a date that Excel made of text such as 1-2"
    options = [folded(option) for option in row.options or ()]
    if options and options.count(options[ascii_uppercase.index(row.answer)]) > 1:
        yield "the right option stands twice, if case is ignored, and only one of its letters counts as right"
    elif len(set(options)) < len(options):
        yield "a wrong option stands twice, if case is ignored"
