"""An audit's record, for reading."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medrepro.calls.types import MAKER_MARK
from medrepro.cli.audit.chain import Record
from medrepro.pipeline import paths
from medrepro.provenance.numbers import contrast, name_of, shown
from medrepro.provenance.settings import flattened
from medrepro.provenance.terminal import some
from reports.claims import counted
from schemas.profile import PROFILE
from schemas.results import AVERAGE, BONFERRONI, HOLM, P_VALUE, REPEAT_SD, REPEAT_SE

_MOST_CHANGES = 12
_UNSAID = {"evidence", "dry_run"}  # settings that are no choice of the user's


def chain_lines(found: Record) -> Iterator[str]:
    yield from _verdict(found)
    sections = {
        "Items": _items(found),
        "Data": (line for dataset in found["datasets"] for line in _dataset(dataset)),
        "Models, as their replies record them": _models(found),
        "Prompts (MD5)": (_prompt(prompt) for prompt in found["prompts"]),
        "Params, as each stage was given them": (line for file in found["params"] for line in _settings(file)),
        "Stages (MD5 of the output, in dvc.lock)": _stages(found["stages"]),
        "Code": _code(found),
    }
    empty = "none" if all(stage["made_it"] for stage in found["stages"]) else "not known: see the stages"
    for title, lines in sections.items():
        yield from ["", title, *(f"  {line}" for line in list(lines) or [empty])]


def _verdict(found: Record) -> Iterator[str]:
    stored, again, replies = found["stored"], found["recomputed"], found["replies"]
    yield found["id"]
    yield f"  Stored      {shown(stored)}" + (f"; judged by {stored['judge']}" if stored["judge"] else "")
    if found["matches"]:
        yield f"  Recomputed  {shown(again)}: the same"
    elif again is None:
        yield "  Recomputed  DIFFERENT: the evidence gives no such number"
    else:
        yield f"  Recomputed  DIFFERENT: {contrast(again, stored, ' against the stored ')}"
    if replies["missing"]:
        yield f"  Replies     MISSING: {replies['missing']:,} of the {replies['keys']:,} behind it are in no record"
    else:
        behind = f"all {replies['keys']:,} behind it are in the records" if replies["keys"] else "it rests on none"
        yield f"  Replies     {behind}"
    yield from (f"  Unchecked   {what}" for what in found["unchecked"])
    if not (changes := found["moved_on"]):
        yield "  Workspace   as it was when the number was made"
        return
    yield "  Workspace   HAS MOVED ON since the number was made. `dvc repro` brings the number up to date."
    for change in changes[:_MOST_CHANGES]:
        state = {"changed": "changed", "missing": "is missing", "extra": "is new"}[change["state"]]
        what = "params.yaml now gives another " if change["kind"] == "params" and "/" in change["path"] else ""
        yield f"    {change['kind']:9} {what}{change['path']}{'' if what else f' {state}'} ({some(change['stages'])})"
    if len(changes) > _MOST_CHANGES:
        yield f"    and {len(changes) - _MOST_CHANGES:,} more, which --json lists"


def _items(found: Record) -> Iterator[str]:
    name, stored, parts = name_of(found["stored"]), found["stored"], found["evidence"]
    if contrast := found["contrast"]:
        what = "The p-value of" if name.metric.endswith(P_VALUE) else "The paired difference"
        what = "Holm's correction, over these runs, of the p-value of" if name.metric.endswith(HOLM) else what
        yield f"{what} {contrast['a']} minus {contrast['b']}, on the items that failed for neither:"
    elif name.metric.endswith(BONFERRONI):
        yield f"The p-value {name.metric.removesuffix(BONFERRONI)}, times the number of these models that have one:"
    elif name.metric.endswith((REPEAT_SD, REPEAT_SE)):
        yield "The spread between these repeats:"
    elif any(paths.repeat_of(Path(part["path"])) > 1 for part in parts):
        yield "The unweighted mean of these runs:"
    elif AVERAGE in (name.model, name.dataset):
        measured = sum(any(part[status] for status in ("ok", "unreadable", "failed")) for part in parts)
        yield f"The unweighted mean of {counted(measured if name.protocol == PROFILE else len(parts), 'number')}:"
    for part in parts:
        statuses = ", ".join(f"{part[status]:,} {status}" for status in ("ok", "unreadable", "failed"))
        task = f", {part['task']}" if name.protocol == PROFILE else ""
        yield f"{part['path']}{task}: {statuses} (estimator: {part['estimator']})"
    clusters = counted(stored["n_clusters"], "cluster")
    yield f"n = {stored['n']:,}, in {clusters}; it holds the unreadable items, and not the failed ones"


def _dataset(data: Record) -> Iterator[str]:
    if data["content_hash"] is None:
        yield f"{data['name']}: not known, as its files are no longer those that made the number"
        return
    revision = f"revision {data['revision']}" if data["revision"] else "no revision"
    origin = f"a local copy, not checked against its source ({revision})" if data["local"] else revision
    splits = ", ".join(f"{count:,} {split}" for split, count in data["items"].items())
    yield f"{data['name']}: {data['title']}"
    yield f"  hash     {data['content_hash']}"
    yield f"  source   {data['source']}, {origin if data['revision'] or not data['local'] else 'a local copy'}"
    yield f"  licence  {data['licence']} ({data['access']}, {'' if data['redistributable'] else 'not '}redistributable)"
    yield f"  rows     {data['source_rows']:,}: {splits}, {data['unsampled']:,} unsampled, {data['rejects']:,} rejected"
    yield from (f"           {count:,} rejected: {cause}" for cause, count in data["rejects_by_cause"].items())


def _models(found: Record) -> Iterator[str]:
    for model in found["models"]:
        pins = dict(model["pins"])
        yield f"{pins.pop('id')}, in {some(model['stages'], 4)}"
        if "file_sha256" in pins:
            yield f"  imported from {pins['file']}, so its prompt and decoding are not known"
            yield f"  sha256   {pins['file_sha256']}"
            continue
        yield f"  pins     {_pairs(pins)}"
        yield f"  digest   {', '.join(model['digests']) or 'none: every call failed'}"
        yield from (f"  made by  medrepro {version}" for version in model["made_by"])
        yield from (f"  runtime  {runtime}" for runtime in model["runtimes"])


def _prompt(prompt: Record) -> str:
    gone = "  (the folder then; its files have changed since)" if prompt["md5"].endswith(".dir") else ""
    return f"{prompt['md5']}  {prompt['path']}{gone}"


def _settings(file: Record) -> Iterator[str]:
    yield f"{file['path']}, for {some(file['stages'])}"
    if file["settings"] is None:
        yield f"  not known: their MD5 was {file['md5']}, which neither today's params.yaml nor git's gives"
        return
    values = {
        key.removesuffix(".name") if of_model else key: value
        for key, (value, of_model) in flattened(file["settings"]).items()
        if value not in (None, {}, []) and (key.endswith(".name") if of_model else key.split(".")[-1] not in _UNSAID)
    }
    if "replies" in file["settings"].get("model", {}):  # imported, so our ways of asking were not used
        values = {key: value for key, value in values.items() if not key.startswith(("steps.", "structured"))}
    yield from textwrap.wrap(
        _pairs(values), 116, initial_indent="  ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _stages(stages: list[Record]) -> Iterator[str]:
    width = max(len(stage["name"]) for stage in stages)
    for stage in stages:
        later = "" if stage["made_it"] else "  may have run again since, so nothing above is taken from it"
        yield f"{stage['name']:{width}}  {stage['md5']}{later}"


def _code(found: Record) -> Iterator[str]:
    code = found["code"]
    ran = f"medrepro {code['version']}" if code["version"] else "another medrepro than is pinned now"
    yield f"the stages last ran with {ran}; the models above say which version made their replies"
    yield from (f"{file['md5']}  {file['path']}, the study's own, in {some(file['stages'])}" for file in code["own"])
    if code["head"] is None:
        yield "no git commit; dvc.lock has the hashes of the code"
    elif code["commit"]:
        head = " (HEAD)" if code["commit"] == code["head"] else f"; HEAD's differs in {some(code['unlike_head'])}"
        yield f"the code that ran them is that of commit {code['commit']}{head}"
    elif code["unlike_head"]:
        yield f"the code that ran them is NOT that of HEAD, {code['head']}: {some(code['unlike_head'])} differed"
    else:
        yield f"HEAD is {code['head']}; whether its code ran them is not known"
    if libraries := found["libraries"]:
        yield "tables written by " + ", ".join(f"{name} {' and '.join(v)}" for name, v in libraries.items())


def item_lines(found: Record) -> Iterator[str]:
    item = found["item"]
    yield from _verdict(found)
    yield from ["", f"Item {item['item_id']}"]
    for row in item["evidence"]:
        yield f"  {row['path']}: {_pairs({k: row[k] for k in ('part', 'status', 'truth', 'value') if row[k] != ''})}"
    for stage in found["stages"]:
        calls = [call for call in item["calls"] if call["stage"] == stage["name"] and call["behind"]]
        rows = [row for row in item["rows"] if row["stage"] == stage["name"] and row["behind"]]
        if calls or rows:
            yield from ["", stage["name"] + ("" if stage["made_it"] else " (may have run again since)")]
        for call in calls:
            yield from _call(call)
        for row in rows:
            yield f"  {row['path'].rpartition('/')[2]}"
            cells = {k: v for k, v in row["row"].items() if v not in (None, "", []) and k not in ("key", "reply_keys")}
            yield from (f"    {name}: {_text(value)}" for name, value in cells.items())
    if others := sum(not call["behind"] for call in item["calls"]):
        yield from ["", f"Upstream stages made {counted(others, 'more call')} for this item; --json has them."]


def _call(call: Record) -> Iterator[str]:
    if "file_sha256" in (model := call["model"]):
        yield f"  Reply {call['key']} of {model['id']}, imported from {model['file']} (sha256 {model['file_sha256']})"
    else:
        yield f"  Call {call['key']} to {model['id']} ({call['step']}, turn {call['turn']}, seed {call['seed']})"
    if (runtime := call["runtime"] or "").startswith("served with"):
        yield f"    {runtime.partition(MAKER_MARK)[0]}"
    for message in call["request"]["messages"]:
        parts = (part["text"] if "text" in part else f"[image {part['image']}]" for part in message["parts"])
        yield from _quoted(message["role"], "\n".join(parts))
    ending = "reply" if "file_sha256" in model else f"reply ({call['finish_reason']})"
    for title, text in {"reasoning": call["reasoning"], ending: call["text"], "failed": call["error"]}.items():
        if text is not None:
            yield from _quoted(title, text)


def _quoted(title: str, text: str) -> Iterator[str]:
    """Quote a text behind a bar, so that no reply can pass for the audit's own words."""
    yield f"    {title}"
    yield from (f"      | {line}" for line in text.split("\n"))


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _pairs(values: dict[str, Any]) -> str:
    plain = {
        k: v if isinstance(v, str) and v.isprintable() and v and " " not in v else _text(v) for k, v in values.items()
    }
    return ", ".join(f"{key}={value}" for key, value in plain.items() if value != "null")
