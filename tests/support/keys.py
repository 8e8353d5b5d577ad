"""Reproducible keys."""
import random
import uuid


def uuids(count, seed):
    """`count` distinct uuids. Different seeds, such as "living" and "gone", share none."""
    generator = random.Random(seed)
    return [str(uuid.UUID(int=generator.getrandbits(128), version=4)) for _ in range(count)]
