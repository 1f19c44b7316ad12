"""What a judge was shown, for a listing of the items behind a number."""

from medrepro.pipeline import paths
from medrepro.pipeline.questions import Asked, Listed
from schemas.data import read_items


def questions(listed: Listed) -> dict[str, Asked]:
    """Give each item's texts, with the people's verdict as its truth."""
    return {
        row["item_id"]: Asked(
            f"{row['question']}\nReference: {row['reference']}\nCandidate: {row['candidate']}",
            f"The candidate is {'wrong' if row['wrong'] else 'right'}",
        )
        for row in read_items(paths.DATA / listed.dataset).iter_rows(named=True)
    }
