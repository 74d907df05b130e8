"""Random numbers that need no state, so that any worker can draw any of them in any order."""

from hashlib import blake2b


def draw(*labels: object) -> float:
    """A number in [0, 1) that depends on the labels alone."""
    digest = blake2b("/".join(map(str, labels)).encode(), digest_size=8).digest()
    return ((int.from_bytes(digest) >> 12) + 0.5) / 2**52
