"""The items of sources that hold no images. A source's manifest names its `kind`, and each kind has a table."""

from schemas.text_items import tasks
from schemas.text_items.base import TextItems
from schemas.text_items.cases import Cases
from schemas.text_items.ratings import Ratings
from schemas.text_items.texts import Texts

TEXT_TABLES: dict[str, type[TextItems]] = {"texts": Texts, "cases": Cases, "ratings": Ratings, **tasks.TABLES}
