"""One pool of threads for all kernels.

Numba's own parallel loops abort when two Python threads enter them, and compile slowly. Kernels here
release the GIL and treat each item alone, so results do not depend on how the items are shared out.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from novapose.core.errors import InputError

# One registration is a few milliseconds of work; past this, waking threads costs more than they save.
_MOST_BY_DEFAULT = 8
_chosen: int | None = None


def set_threads(count: int | None) -> None:
    """Set how many threads one call may use. None means one per core, up to 8."""
    global _chosen
    if count is not None and count < 1:
        raise InputError(f"the number of threads must be at least 1, got {count}")
    _chosen = count


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _chosen or min(cores, _MOST_BY_DEFAULT)


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """A forked child inherits no threads, so each process has its own pool."""
    return ThreadPoolExecutor(workers, thread_name_prefix="novapose")


def share(work: Callable[[int, int], object], items: int, least: int = 1) -> None:
    """Call `work(first, step)` on each thread, to handle the items `range(first, items, step)`.

    A thread gets at least `least` items.
    """
    threads = thread_count()
    step = max(1, min(threads, items // least))
    others = [_pool(threads - 1, os.getpid()).submit(work, first, step) for first in range(1, step)]
    work(0, step)
    for first, other in enumerate(others, 1):
        if other.cancel():  # the pool is busy with another caller
            work(first, step)
        else:
            other.result()
