"""Independent random streams, each named by what it is for."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed that depends on `parts` alone, on any machine."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], "big") >> 1
