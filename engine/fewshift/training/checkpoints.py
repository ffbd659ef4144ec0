"""The saved state of a stage, filed under everything that decides its outcome."""

import math
import pickle
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import torch
import xxhash

from fewshift.errors import FewshiftError
from fewshift.jobs import CurvePoint, JobContext
from fewshift.storage.atomic import staged
from fewshift.storage.home import data_folder

FORMAT_VERSION = 1


@dataclass
class Record:
    """How far a stage has come."""

    step: int = 0
    validated_step: int = -1
    finished: bool = False
    seconds: float = 0.0
    best_score: float = -math.inf
    best_step: int = 0
    best_weights: dict[str, Any] = field(default_factory=dict)
    curves: list[CurvePoint] = field(default_factory=list)


def key_of(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode(errors="backslashreplace"))


@dataclass(frozen=True)
class Checkpoint:
    key: str

    @property
    def path(self) -> Path:
        return data_folder("checkpoints") / f"{self.key}.v{FORMAT_VERSION}.pt"

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path.with_suffix(".lock"), timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise FewshiftError(
                "The same training is already running in another window or command. "
                "Wait for it, or change the seed."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def save(self, record: Record, stateful: Sequence[Any]) -> None:
        curves = [(point.stage, point.step, point.values) for point in record.curves]
        states = [part.state_dict() for part in stateful]
        with staged(self.path) as draft, draft.open("wb") as file:
            torch.save({"record": vars(record) | {"curves": curves}, "states": states}, file)

    def restore(self, stateful: Sequence[Any], context: JobContext) -> Record:
        if not self.path.exists():
            return Record()
        try:
            with zipfile.ZipFile(self.path) as archive:  # torch.load skips the checksums.
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(damaged)
            stored = torch.load(self.path, "cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError, zipfile.BadZipFile):
            context.note("A damaged checkpoint was set aside, so this stage starts again.")
            return Record()
        for part, state in zip(stateful, stored["states"], strict=False):
            part.load_state_dict(state)
        curves = [CurvePoint(*point) for point in stored["record"]["curves"]]
        return Record(**stored["record"] | {"curves": curves})

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
