"""Spreading work over this machine's cores."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKERS = min(16, os.cpu_count() or 1)
_MOST_USEFUL_THREADS = 4
"""Opening a small photo is mostly Python, which only one thread runs at a time."""
_FEWEST_FILES_FOR_PROCESSES = 2000


def share_cores() -> None:
    """Before torch loads. Its idle threads would spin, and starve the others on a busy machine."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def in_batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def is_worth_processes(files: int) -> bool:
    has_work = _WORKERS > _MOST_USEFUL_THREADS and files >= _FEWEST_FILES_FOR_PROCESSES
    return has_work and not multiprocessing.current_process().daemon  # Those may have no children.


def map_ahead(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int = _WORKERS,
    processes: bool = False,
) -> Generator[Result, None, None]:
    """Like `map`, on threads or processes that stay a bounded distance ahead of the consumer."""
    pending: deque[Future[Result]] = deque()
    workers = _WORKERS if processes else min(threads, _WORKERS)
    pool = _shared_processes() if processes else ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if not processes:
            pool.shutdown(wait=False)  # Cancel must not wait for a batch of huge photos.


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """On a thread that neither Cancel nor quitting waits for, since a connection may stall."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def map_on_own_cores(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """`map_ahead` with a thread for each of torch's cores, in which torch uses that one alone."""
    import torch
    from threadpoolctl import ThreadpoolController

    openmp = ThreadpoolController().select(prefix=["libgomp", "libiomp", "libomp"])

    def alone(item: Item) -> Result:
        torch.get_num_threads()  # Its first call on a thread would undo the limit.
        with openmp.limit(limits=1):  # These libraries keep it for each thread.
            return work(item)

    return map_ahead(alone, items, threads=torch.get_num_threads())


def _shared_processes() -> Executor:
    """Loky neither forks, which is unsafe beside threads, nor runs the user's script again."""
    from joblib.externals.loky import get_reusable_executor

    # Other arguments make another pool, so workers never keep an old folder.
    pool: Executor = get_reusable_executor(
        _WORKERS,
        timeout=30,
        env={"OMP_NUM_THREADS": "1", "FEWSHIFT_HOME": os.environ.get("FEWSHIFT_HOME", "")},
        initializer=os.chdir,
        initargs=(Path.cwd(),),
    )
    return pool
