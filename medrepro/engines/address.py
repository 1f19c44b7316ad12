"""What a served model's `base_url` tells us: whether it is on this machine, and whether it has changed."""

import socket
import sys
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from medrepro.calls.store import Store
from medrepro.engines.entry import Model
from medrepro.files.hashing import digest


def is_loopback(url: str) -> bool:
    """Say whether the URL's host stands for this machine, in any spelling. No name is looked up."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # short forms, such as 127.1
    try:
        address = ip_address(host)
    except ValueError:
        return host.endswith(".localhost") or host in ("localhost", "localhost.localdomain", "ip6-localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def warn_of_new_address(model: Model, identity: str, store: Store) -> None:
    """Warn if a served model with no `version` is about to be given the replies of a server at another address."""
    if model.base_url and not model.version and store.has_moved(identity, digest(model.base_url.rstrip("/"))):
        print(
            f"warning: models.{model.name} has another base_url than its stored replies came from, and they are used "
            "again. If this server runs another model under the same id, set `version` in params.yaml to ask it anew.",
            file=sys.stderr,
        )
