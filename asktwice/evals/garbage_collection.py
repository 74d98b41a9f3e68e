"""Makes the garbage collector cheap for the length of a run, an import or a report."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# More objects than the questions in flight hold. At Python's own threshold, collecting takes a quarter of the CPU.
YOUNG_OBJECTS = 100_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    before = gc.get_threshold()
    if 0 < before[0] < YOUNG_OBJECTS:
        gc.set_threshold(YOUNG_OBJECTS, *before[1:])
        try:
            yield
        finally:
            gc.set_threshold(*before)
    else:
        yield  # The host, or another run, has seen to it.
