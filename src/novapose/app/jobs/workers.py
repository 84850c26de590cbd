"""Where the tasks of a job run: here, one after another, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from novapose.core.errors import InputError
from novapose.core.extras import optional

T = TypeVar("T")
Task = tuple[Any, ...]  # the arguments of one call


class Workers:
    """This process."""

    def shared(self, value: T) -> T:
        """A stand-in for a large argument of many tasks."""
        return value

    def each(self, work: Callable[..., T], tasks: Sequence[Task], *, gpu: bool = False) -> Iterator[tuple[int, T]]:
        """The index and the result of every task, once, in any order. `gpu` tasks prefer workers that have one."""
        return ((index, work(*task)) for index, task in enumerate(tasks))


HERE = Workers()


def _itself(value: T) -> T:
    return value


class _Cluster(Workers):
    def __init__(self, client: Any, distributed: Any) -> None:
        self._client = client
        self._distributed = distributed

    def shared(self, value: Any) -> Any:
        # As a task, the scheduler keeps it. Scattered data would be lost with the worker that holds it.
        return self._client.submit(_itself, value, pure=False)

    def each(self, work: Callable[..., T], tasks: Sequence[Task], *, gpu: bool = False) -> Iterator[tuple[int, T]]:
        workers = self._client.run_on_scheduler(
            lambda dask_scheduler: [w.resources for w in dask_scheduler.workers.values()]
        )
        needs = {"GPU": 1} if gpu and any("GPU" in resources for resources in workers) else None
        futures = {
            self._client.submit(work, *task, pure=False, resources=needs): index for index, task in enumerate(tasks)
        }
        for future in self._distributed.as_completed(futures, loop=self._client.loop):
            try:
                yield futures.pop(future), future.result()
            except self._distributed.KilledWorker as error:
                raise InputError("a task killed every worker that ran it; give the workers more memory") from error


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """Those of a Dask scheduler, if one is named."""
    if address is None:
        yield HERE
        return
    import warnings

    distributed = optional("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there; start one with `dask scheduler`") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield _Cluster(client, distributed)
