"""Working as one of the processes that ``torchrun`` started.

The first process leads: it runs the command as it would alone, and only it writes files. The
others wait for it to hand them a function. In a process that runs alone, nothing here has any
effect.
"""

import functools
import gc
import importlib
import os
import pickle
import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

import cloudpickle
import torch
from torch import distributed

from fewshift.errors import FewshiftError, explaining
from fewshift.runtime.devices import usable_cards

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE = timedelta(days=30)
"""The others wait while the leader works alone, for as long as that takes."""


def size() -> int:
    joined = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if joined else 1


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def own_device(leaders: torch.device) -> torch.device:
    """On CUDA, each process of a machine takes the next card."""
    if leaders.type != "cuda" or not rank():
        return leaders
    cards = usable_cards()
    first = sum(card < (leaders.index or 0) for card in cards)
    index = cards[(first + int(os.environ["LOCAL_RANK"])) % len(cards)]
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def join() -> None:
    # Imported later, it would hold on to the group, whose threads then abort the exit.
    importlib.import_module("torch.distributed.nn")
    # NCCL refuses two processes on one card.
    enough_cards = len(usable_cards()) >= int(os.environ["LOCAL_WORLD_SIZE"])
    backend = "cpu:gloo,cuda:nccl" if enough_cards and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)


def dismiss() -> None:
    """For a leader that succeeded. After an error, ``torchrun`` stops the others."""
    from_leader(None)
    _leave()


def follow() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The leader saves a checkpoint first.
    while work := _next_work():
        work()
    _leave()


def _next_work() -> Any:
    with suppress(RuntimeError):  # The leader has stopped, and says why.
        return from_leader(None)


def _leave() -> None:
    gc.collect()  # DistributedDataParallel holds the group from inside a cycle.
    distributed.destroy_process_group()


def from_leader(value: Any) -> Any:
    """The leader's ``value``, in every process."""
    box = [value]
    if size() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def start_others(work: Callable[[], object]) -> None:
    """Have each other process run ``work``, which must pickle. A plugin's code goes along."""
    if size() > 1:
        from_leader(functools.partial(_run_pickled, cloudpickle.dumps(work)))


def _run_pickled(work: bytes) -> None:
    pickle.loads(work)()


def in_shards(
    work: Callable[[Sequence[Item]], Generator[Result, None, None]], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """Let each process run ``work`` on its share of ``items``, and yield all of the results."""
    if size() == 1:
        return work(items)
    shard = functools.partial(_gathered, work, items)
    start_others(functools.partial(_exhaust, shard))
    return shard()


def _exhaust(results: Callable[[], Iterator[object]]) -> None:
    for _ in results():
        pass


def _gathered(
    work: Callable[[Sequence[Item]], Iterator[Result]], items: Sequence[Item]
) -> Generator[Result, None, None]:
    own, is_over = work(items[rank() :: size()]), False
    while not is_over:
        try:
            with explaining():
                result: object = next(own, None)
        except FewshiftError as error:
            result = FewshiftError(str(error))
        gathered: list[Any] = [None] * size()
        distributed.gather_object(result, None if rank() else gathered)
        results, is_over = [one for one in gathered if one is not None], True
        try:
            for one in results:
                if isinstance(one, FewshiftError):
                    raise one
                yield one
            is_over = not results
        finally:  # Also when the leader stops early, or the others would wait here for ever.
            is_over = from_leader(is_over)
