"""A process that runs jobs on its main thread, and whose death harms nothing else."""

import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from queue import SimpleQueue
from typing import Any, TypeVar

import cloudpickle

from fewshift.errors import Cancelled, FewshiftError, explained
from fewshift.jobs import JobContext

T = TypeVar("T")

_SECONDS_TO_STOP = 10
"""How long a cancelled job may take to save its checkpoint."""
_CANCEL = b""


class WorkerFailed(Exception):
    """The process has ended, or met an error that is not the user's to cure."""


@dataclass(frozen=True)
class _Answer:
    value: Any = None
    error: Exception | None = None


class Worker:
    """It starts on first use and takes one job at a time. Once it has ended, it stays so."""

    def __init__(self) -> None:
        self._process: Any = None
        self._pipe: Any = None
        self._has_ended = False
        self._turn, self._life = threading.Lock(), threading.Lock()

    def run(self, work: Callable[[JobContext], T], context: JobContext) -> T:
        """``work`` must pickle. Its events reach ``context``, and Cancel ends the process."""
        try:
            job = cloudpickle.dumps((work, context.agreed_downloads))
        except Exception as error:  # A plugin's objects can raise anything.
            raise WorkerFailed(f"the work cannot be sent to it ({error})") from error
        with self._turn:
            try:
                answer = self._exchange(job, context)
            except BaseException:
                self.kill()
                raise
        if answer.error:
            raise answer.error
        value: T = answer.value
        return value

    def kill(self) -> None:
        """Safe from any thread."""
        with self._life:
            self._has_ended = True
            if self._process and self._process.is_alive():
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                self._process.join()

    def _exchange(self, job: bytes, context: JobContext) -> _Answer:
        if self._start():
            self._receive(context)  # Sending earlier could block, and be deaf to Cancel.
        self._send(job)
        try:
            while not isinstance(message := self._receive(context), _Answer):
                context.report(message)
        except Cancelled:
            self._let_stop()
            raise
        return message

    def _start(self) -> bool:
        """Loky neither forks, which is unsafe beside threads, nor runs the user's script again."""
        from joblib.externals.loky.backend import get_context

        with self._life:
            if self._has_ended:
                raise WorkerFailed("its process has ended")
            if self._process:
                return False
            self._pipe, theirs = Pipe()
            with theirs:
                process = get_context("loky").Process(target=_serve, args=(theirs,), daemon=True)
                process.start()
            self._process = process
            return True

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # Receiving then finds that it has died.
            self._pipe.send_bytes(message)

    def _receive(self, context: JobContext) -> Any:
        try:
            while not self._pipe.poll(0.1):
                context.check()
                if not self._process.is_alive():  # A child of its own may hold the pipe open.
                    raise EOFError
            return self._pipe.recv()
        except (EOFError, OSError) as error:
            raise WorkerFailed("its process has ended") from error

    def _let_stop(self) -> None:
        self._send(_CANCEL)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        with suppress(EOFError, OSError):
            while (left := deadline - time.monotonic()) > 0 and self._pipe.poll(left):
                if isinstance(self._pipe.recv(), _Answer):
                    return


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl+C too, and cancels.
    inbox: SimpleQueue[bytes] = SimpleQueue()
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending, suppress(OSError):
            pipe.send_bytes(cloudpickle.dumps(message))

    def listen() -> None:
        with suppress(EOFError, OSError):
            for job in iter(pipe.recv_bytes, _CANCEL):
                inbox.put(job)
        context.cancel()  # Also when the parent has been killed.
        inbox.put(_CANCEL)
        time.sleep(_SECONDS_TO_STOP)
        os._exit(1)

    context = JobContext(send)
    threading.Thread(target=listen, daemon=True).start()
    send(None)
    for job in iter(inbox.get, _CANCEL):
        send(_answer(job, context))


def _answer(job: bytes, context: JobContext) -> _Answer:
    try:
        work, context.agreed_downloads = pickle.loads(job)
        return _Answer(work(context))
    except Exception as error:
        clear = explained(error)
        if not isinstance(clear, FewshiftError | Cancelled):
            clear = WorkerFailed(traceback.format_exception_only(error)[0].splitlines()[0])
        return _Answer(error=clear)
