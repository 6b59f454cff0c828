"""Content hashes, and the random numbers that derive from them so that a resumed run repeats an unbroken one."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Name JSON-like content by 128 bits of its hash, the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def generator(seed: int, purpose: str, iteration: int = 0) -> np.random.Generator:
    """A stream of random numbers that no other purpose or iteration shares."""
    return np.random.default_rng(int(digest(seed, purpose, iteration), 16))
