"""What each member of a panel of judges said."""

import pandera.polars as pa

from medrepro.files.tables import Table

VOTES = "votes.parquet"
PANEL = "panel-"  # before the kind of verdict, it is the condition of the numbers on a panel's agreement


def member_record(member: str, record: str) -> str:
    """Name the record of a member's calls, given the name that a single judge's would have."""
    return f"member-{member}-{record}"


class Votes(Table):
    item_id: str
    step: str
    member: str
    label: bool = pa.Field(nullable=True)  # null if the member's call failed
    error: str = pa.Field(nullable=True)
    reply_keys: list[str]

    class Config:
        unique = ["item_id", "step", "member"]
