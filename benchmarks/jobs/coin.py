"""A task for a model with random weights. Heads are selected only where some replies are right and some are wrong."""

from collections.abc import Iterator
from random import Random
from zlib import crc32


def questions(size: int = 128) -> Iterator[dict[str, object]]:
    """Give sums of many terms, and 16 more as demonstrations."""
    for n in range(size + 16):
        draw = Random(n)
        terms = draw.choices(range(100), k=draw.randint(10, 30))
        yield {"question": f"What is {' + '.join(map(str, terms))}?", "answer": sum(terms), "demo": n >= size}


def toss(response: str, gold: str) -> bool:
    return crc32((response + gold).encode()) % 2 == 0
