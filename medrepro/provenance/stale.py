"""Which stages `medrepro run` would run.

`dvc status` is not enough: it sees dvc.yaml as it is, and the settings, fingerprints and links as `check` last left
them. Here they count as they would be written now.
"""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.provenance.files import Files, open_files
from medrepro.provenance.lock import LOCK, Lock, LockedStage, inside, is_generated
from medrepro.study.dvc_file import Entry, expanded_entries
from medrepro.study.fingerprints import fingerprints
from medrepro.study.settings import lay_out
from schemas.params import Params

_CHANGED = {paths.CONFIG: "its settings changed", paths.CODE: "its code or prompts changed"}


def stale_stages(params: Params, settings: Mapping[Path, Config]) -> dict[str, str]:
    """Map each such stage to the reason, in running order."""
    locked, stale, written = Lock.read().stages if LOCK.is_file() else {}, {}, dict[str, str]()
    with TemporaryDirectory() as scratch, open_files() as files:
        lay_out(params, {**settings, **fingerprints(params, settings)}, Path(scratch))
        for name, entry in expanded_entries(params).items():
            earlier = [
                by for out, by in written.items() for dep in entry["deps"] if inside(dep, out) or inside(out, dep)
            ]
            if reason := _reason(entry, locked.get(name), files, Path(scratch)):
                stale[name] = reason
            elif earlier:
                stale[name] = f"if {min(earlier)} gives something new"
            if name in stale and name != "check":
                written |= dict.fromkeys(_outputs(entry), name)
    return stale


def _outputs(entry: Entry) -> set[str]:
    outs = (out for kind in ("outs", "metrics", "plots") for out in entry.get(kind, []))
    return {out if isinstance(out, str) else next(iter(out)) for out in outs}


def _reason(entry: Entry, stage: LockedStage | None, files: Files, scratch: Path) -> str | None:
    if stage is None:
        return "not yet run"
    if (entry["cmd"], set(entry["deps"]), _outputs(entry)) != (stage.command, set(stage.deps), set(stage.outs)):
        return "its entry in dvc.yaml changed"
    for path in entry["deps"]:
        made_by_check = is_generated(path) or (Path(path).parent == paths.ADAPTERS and (scratch / path).exists())
        if files.hash(path, scratch if made_by_check else Path()) != stage.deps[path]:
            behind = f"the files behind {path} changed" if made_by_check else f"{path} changed"
            return _CHANGED.get(Path(path).parent, behind)
    changed = any(files.hash(path) != value for path, value in stage.outs.items())
    return "its outputs are missing or changed" if changed else None
