"""Random choices that depend on what is chosen, never on the order in which things are met."""

import hashlib


def stable_hash(*key: object) -> int:
    """63 well-mixed bits, the same on every machine and run."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest()) >> 1


def stable_fraction(*key: object) -> float:
    return stable_hash(*key) / 2**63
