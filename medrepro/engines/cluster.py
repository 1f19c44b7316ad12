"""Joining a Ray cluster, or starting a private one that talks to nothing beyond this machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from medrepro.errors import MedreproError


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """Yield the `ray` module, connected. Workers get this copy of the library."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: use loopback. Read on import.
    import ray

    options: dict[str, Any] = {
        "runtime_env": {"py_modules": [str(Path(__file__).parents[1])]},
        "logging_level": "error",
    }
    try:
        if address:
            ray.init(address, **options)
        else:
            # Even with the dashboard and usage statistics off, Ray's API server probes the cloud metadata addresses.
            # No setting stops it, and nothing here needs it.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init("local", include_dashboard=False, **options)  # unlike None, it ignores RAY_ADDRESS
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise MedreproError(f"Cannot {f'join Ray at {address}' if address else 'start Ray'}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()
