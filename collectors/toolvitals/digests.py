"""Short, stable digests: the same in every process and every release, since stored ids rest on them."""

import json
from hashlib import blake2b
from typing import Any

import msgspec

_encode_sorted = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode


def digest_text(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def digest_value(value: Any) -> str:
    """Digest a JSON value, whatever the order of its keys."""
    try:
        return blake2b(_encode_sorted(value), digest_size=8).hexdigest()
    except (UnicodeError, TypeError):
        # Lone surrogates and keys that are not text.
        return digest_text(json.dumps(value, default=repr, skipkeys=True))


def call_key(agent: str, environment: str, run: str, turn: str, position: int) -> int:
    """The id of a call. Provider ids repeat, and the time of import must not matter."""
    identity = f"{agent}\0{environment}\0{run}\0{turn}\0{position}"
    return int.from_bytes(blake2b(identity.encode("utf-8", "surrogatepass"), digest_size=8).digest())
