"""Where to cut a long screenshot or a panorama, which one square cannot show."""

import numpy as np

LONG = 2.6  # Times as long as wide. A phone's screen is up to 2.4.
Box = tuple[int, int, int, int]  # Left, top, right, bottom.


def is_long(size: tuple[int, int]) -> bool:
    return max(size) > LONG * min(size)


def pieces(size: tuple[int, int], length: int, count: int) -> list[Box]:
    """Evenly spread from end to end, so they overlap if they are many and leave gaps if few."""
    width, height = size
    length = min(length, max(size))
    starts = np.linspace(0, max(size) - length, count).round().astype(int).tolist()
    return [
        (start, 0, start + length, height) if width > height else (0, start, width, start + length)
        for start in starts
    ]
