"""The saved state of a stage, filed under everything that decides its outcome."""

import math
import zipfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from fewshift.errors import is_out_of_memory
from fewshift.jobs import CurvePoint, JobContext
from fewshift.runtime import cluster
from fewshift.storage.atomic import staged
from fewshift.storage.home import data_folder
from fewshift.storage.locks import taking_turns

FORMAT_VERSION = 1
WAITING = "Waiting for the same training in another job"

Stored = dict[str, Any]


@dataclass
class Record:
    """How far a stage has come."""

    step: int = 0
    validated_step: int = -1
    finished: bool = False
    seconds: float = 0.0
    best_score: float = -math.inf
    best_step: int = 0
    slowings: int = 0
    """How many times validation has stalled, and the learning rate has been lowered."""
    slowed_step: int = 0
    best_weights: dict[str, Any] = field(default_factory=dict)
    curves: list[CurvePoint] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    """Under torchrun, only the leader has one."""

    key: str

    @property
    def path(self) -> Path:
        return data_folder("checkpoints") / f"{self.key}.v{FORMAT_VERSION}.pt"

    def locked(self, context: JobContext) -> AbstractContextManager[None]:
        """A second job with the same training waits, and then finds it finished."""
        if cluster.rank():
            return nullcontext()
        return taking_turns(self.path.with_suffix(".lock"), WAITING, context)

    def save(self, record: Record, stateful: Sequence[Any]) -> None:
        if cluster.rank():
            return
        curves = [(point.stage, point.step, point.values) for point in record.curves]
        states = [part.state_dict() for part in stateful]
        with staged(self.path) as draft, draft.open("wb") as file:
            torch.save({"record": vars(record) | {"curves": curves}, "states": states}, file)

    def read(self, context: JobContext) -> Stored | None:
        if cluster.rank() or not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:  # torch.load skips the checksums.
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(damaged)
            stored: Stored = torch.load(self.path, "cpu", weights_only=True)
        except Exception as error:  # A damaged archive can raise anything.
            if is_out_of_memory(error):
                raise
            context.note("A damaged checkpoint was set aside, so this stage starts again.")
            return None
        return stored

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def restore(stored: Stored | None, stateful: Sequence[Any]) -> Record:
    if stored is None:
        return Record()
    for part, state in zip(stateful, stored["states"], strict=False):
        part.load_state_dict(state)
    curves = [CurvePoint(*point) for point in stored["record"]["curves"]]
    return Record(**stored["record"] | {"curves": curves})
