"""Putting a LoRA adapter into a transformers network."""

from typing import Any

from peft import LoraConfig, PeftConfig, PeftModel

from medrepro.engines.entry import Model
from medrepro.engines.pins import adapter_files
from medrepro.errors import MedreproError, one_line


def add_adapter(network: Any, model: Model) -> None:
    """Add the entry's adapter in place, so that code which calls the network's parts directly gets it too.

    It is not merged: in 16 bits that would round most of it away.
    """
    files = adapter_files(model)
    folder = str(files[0].parent)
    try:
        if missing := [file.name for file in files if not file.is_file()]:  # peft would look on the hub
            raise ValueError(f"it has no {missing[0]}")
        config = PeftConfig.from_pretrained(folder)
        # Other kinds act only through peft's own wrapper.
        if not isinstance(config, LoraConfig) or config.alora_invocation_tokens:
            raise ValueError("only plain LoRA adapters are supported")
        report = PeftModel(network, config).load_adapter(folder, "default", torch_device=str(network.device))
        if unfit := [*report.missing_keys, *report.unexpected_keys]:  # peft would go on without them
            raise ValueError(f"its weights do not match the layers that it names, such as {unfit[0]}")
    except Exception as error:
        raise MedreproError(f"models.{model.name}: cannot load the adapter in {folder}: {one_line(error)}") from error
