"""`medrepro audit ID`: recompute one number from its evidence, and show all that it rests on."""

import argparse

from medrepro.cli.audit.ahead import ahead_of


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro audit", description="Recompute a number, and show its chain.")
    parser.add_argument("id", metavar="ID", help="protocol/model/dataset/condition/metric; a part lists the matches")
    parser.add_argument("--item", help="show this item's prompts, raw replies and verdicts")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    asked = parser.parse_args(arguments)

    with ahead_of(asked.id) as ahead:
        from medrepro.cli.audit.answer import answer  # slow, and the files are hashed meanwhile

        answer(ahead, asked.id, asked.item, as_json=asked.json)
