"""Tries a model before the study needs it: a server with tiny requests, and a checkpoint without its weights."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.calls import shapes
from medrepro.calls.types import Call, Decoding, Failure, Message, Picture, Request
from medrepro.engines import load_engine
from medrepro.engines.entry import Model
from medrepro.engines.pins import SETUP, WEIGHTS, require_pinned_weights, shards_digest
from medrepro.errors import MedreproError
from medrepro.files.hub import conversion_of, download, listed_hashes

_QUESTION, _RETRIES, _IMAGE_SIDE = "Reply with the one word OK.", 2, 64


@dataclass(frozen=True)
class RequestShape:
    """All that a server might refuse in a kind of request, with none of its content."""

    decoding: Decoding
    _: KW_ONLY
    images: int = 0  # in a declaration, 1 stands for as many as an item has
    system: bool = False
    turns: bool = False
    continues: bool = False
    logprobs: bool = False
    structured: bool = False
    only_fields: tuple[str, ...] | None = None

    def __str__(self) -> str:
        decoding = self.decoding
        has = {
            f"{self.images} image{'s' if self.images > 1 else ''}": self.images,
            "a system message": self.system,
            "earlier turns": self.turns,
            "a reply to continue": self.continues,
            "a stop string": decoding.stop,
            "log-probabilities": self.logprobs,
            "a JSON schema": self.structured,
        }
        settings = [f"temperature {decoding.temperature:g}", f"{decoding.max_tokens} tokens"]
        return ", ".join([*settings, *(name for name, present in has.items() if present)])

    def request(self, picture: Picture) -> Request:
        earlier = [Message("user", ("Hello.",)), Message("assistant", ("Hello.",))]
        messages = (
            *([Message("system", ("Be brief.",))] if self.system else []),
            *(earlier if self.turns else []),
            Message("user", (_QUESTION, *[picture] * self.images)),
            *([Message("assistant", ("The word is",))] if self.continues else []),
        )
        schema = shapes.schema(shapes.record(word=shapes.text(8))) if self.structured else None
        return Request(
            messages, self.decoding, "trial", logprobs=self.logprobs, schema=schema, only_fields=self.only_fields
        )


def server_faults(model: Model, wanted: Iterable[RequestShape]) -> Iterator[str]:
    """Send one request of each shape, and yield a message for each kind of failure. No reply is kept."""
    from PIL import Image

    shapes_by_key = {str(at): shape for at, shape in enumerate(dict.fromkeys(wanted))}
    hasty = model.model_copy(update={"retries": min(model.retries, _RETRIES)})
    with TemporaryDirectory() as scratch, closing(load_engine(hasty)) as engine:
        picture = Picture("trial", Path(scratch, "trial.png"))
        Image.linear_gradient("L").resize((_IMAGE_SIDE, _IMAGE_SIDE)).save(picture.path)
        calls = deque(Call(key, 0, shape.request(picture)) for key, shape in shapes_by_key.items())
        try:
            failures = sorted((r for r in engine.generate(calls) if isinstance(r, Failure)), key=lambda r: r.key)
        except MedreproError as error:
            later = " If you will start it later, set `start_later: true`." if "does not answer" in str(error) else ""
            yield f"{error}{later}"
            return
    for cause, key in {failure.cause: failure.key for failure in reversed(failures)}.items():
        advice = "Check `server` and `vision`. `extra_body: {FIELD: null}` leaves out a field that it refuses."
        failed = f"models.{model.name}: a trial request ({shapes_by_key[key]}) failed: {cause.rstrip('.')}."
        yield f"{failed} {advice}" if cause.startswith("HTTP") else failed


def checkpoint_faults(model: Model) -> Iterator[str]:
    """Check a hub model's gate, files and pin, and load its config, template and processor."""
    try:
        folder = download(model.id, "model", model.revision, SETUP)
        _check_weights(model, folder)
        _load_setup(model, folder)
    except MedreproError as error:
        yield str(error) if str(error).startswith("models.") else f"models.{model.name}: {error}"


def _check_weights(model: Model, folder: Path) -> None:
    listed = listed_hashes(folder)
    weights = {name: listed[name] for name in sorted(listed) if any(fnmatchcase(name, each) for each in WEIGHTS)}
    if not weights:
        converted = conversion_of(model.id)
        mend = f"`revision: {converted}`, the hub's conversion" if converted else "`revision` to a commit that has it"
        raise MedreproError(
            f"{model.id} has no model*.safetensors, the only weights we load. Set {mend}. Or convert it with "
            "save_pretrained, and give that folder as `id`."
        )
    if model.sha256 and all(weights.values()):
        require_pinned_weights(model, shards_digest(list(filter(None, weights.values()))), "on the hub")


def _load_setup(model: Model, folder: Path) -> None:
    from transformers import AutoConfig, AutoTokenizer

    from medrepro.engines.checkpoint import load_chat_format, load_part
    from medrepro.engines.nli import class_names

    if model.is_nli:
        load_part(AutoTokenizer, model, folder)
        config = load_part(AutoConfig, model, folder)
        class_names(model, [config.id2label[index].lower() for index in range(config.num_labels)])
    else:
        load_chat_format(model, folder)
