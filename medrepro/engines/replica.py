"""One replica: an engine on a Ray worker. All that it needs from the study's disk is sent to it."""

import os
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.calls.types import Call, Engine, Picture, Results
from medrepro.engines import load_engine
from medrepro.engines.entry import Model


class Replica:
    _engine: Engine

    def __init__(self) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        self._scratch = TemporaryDirectory(prefix="medrepro-")
        self._folder = Path(self._scratch.name)

    def receive(self, kind: str, name: str, chunk: bytes) -> None:
        """Append the next piece to a file of the model's `folder` or `adapter`."""
        (self._folder / kind).mkdir(exist_ok=True)
        with (self._folder / kind / name).open("ab") as file:
            file.write(chunk)

    def load(self, model: Model) -> None:
        received = {path.name: str(path) for path in self._folder.iterdir()}
        self._engine = load_engine(model.model_copy(update={"replicas": None, "ray_address": None, **received}))

    def generate(self, calls: list[Call], images: dict[str, bytes]) -> Results:
        def here(part: str | Picture) -> str | Picture:
            return part if isinstance(part, str) else Picture(part.digest, self._folder / f"{part.digest}.png")

        def moved(call: Call) -> Call:
            messages = tuple(replace(m, parts=tuple(map(here, m.parts))) for m in call.request.messages)
            return replace(call, request=replace(call.request, messages=messages))

        for digest, data in images.items():
            (self._folder / f"{digest}.png").write_bytes(data)
        try:
            yield from self._engine.generate(deque(map(moved, calls)))
        finally:
            for digest in images:
                (self._folder / f"{digest}.png").unlink()

    def close(self) -> None:
        self._scratch.cleanup()
        if hasattr(self, "_engine"):
            self._engine.close()
