"""Data sets: their params entry, their source's terms, and what `ingest` writes."""

from schemas.data.entry import IMAGE_SOURCES, KEYS_OF, ONE_FILE, Columns, DatasetEntry, IngestSettings, TextColumns
from schemas.data.items import (
    TASKS,
    TRAP_PARTS,
    Items,
    Positions,
    RawChoices,
    Rejects,
    TrapItems,
    in_sample_order,
    items_table,
    read_items,
)
from schemas.data.manifest import Card, Manifest, Part
from schemas.data.source import Source

__all__ = [
    "IMAGE_SOURCES",
    "KEYS_OF",
    "ONE_FILE",
    "TASKS",
    "TRAP_PARTS",
    "Card",
    "Columns",
    "DatasetEntry",
    "IngestSettings",
    "Items",
    "Manifest",
    "Part",
    "Positions",
    "RawChoices",
    "Rejects",
    "Source",
    "TextColumns",
    "TrapItems",
    "in_sample_order",
    "items_table",
    "read_items",
]
