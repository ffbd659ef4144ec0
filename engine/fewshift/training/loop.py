"""The one training loop. Every recipe is a sequence of its stages.

A step's batch and random numbers depend only on the seed and the step's number, so a stage that
resumes from a checkpoint ends with the weights that it would have had anyway.
"""

import copy
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import torch
from torch import Tensor, nn

from fewshift.errors import Cancelled, FewshiftError
from fewshift.jobs import CurvePoint, JobContext
from fewshift.models.scoring import NotNumbers
from fewshift.runtime import cluster
from fewshift.training.checkpoints import Checkpoint, Record, restore
from fewshift.training.data_parallel import data_parallel, shared_statistics
from fewshift.training.stage import Stage, Stepper

_SECONDS_BETWEEN_CHECKPOINTS = 15.0
_WORK_PER_CHECKPOINT = 30
"""A large model trains at least this many times as long as saving it takes."""
_PACES = (1, 0.3, 0.1, 0.03, 0.01)
"""The factors on the learning rate that a stage with patience tries in turn."""


def run_stage(stage: Stage, checkpoint: Checkpoint, context: JobContext) -> Record:
    """Train to the end, from the checkpoint if there is one, and leave the module in eval mode."""
    stepper = Stepper(stage)
    first_weights = copy.deepcopy(stage.module.state_dict()) if stage.least_gain else {}
    with checkpoint.locked(context):
        stored = checkpoint.read(context)
        stored = cluster.from_leader(stored) if stage.trains_backbone else stored
        record = restore(stored, stepper.stateful)
        for point in record.curves:
            context.report(point)
        if record.step:
            state = (
                "was already finished" if record.finished else f"resumes at step {record.step:,}"
            )
            context.note(f"{stage.name} {state}.")
        if not record.finished:
            try:
                with _sharing(stepper):
                    _train(stepper, record, checkpoint, context)
            except Cancelled:
                if _has_numbers(stage.module):
                    checkpoint.save(record, stepper.stateful)
                raise
            if stage.least_gain:
                _doubt_small_gain(stage, record, first_weights, context)
            if stage.keep_best:
                stage.module.load_state_dict(record.best_weights)
            record.finished, record.best_weights = True, {}
            checkpoint.save(record, [stage.module])
    stage.module.eval().zero_grad()
    return record


def _doubt_small_gain(
    stage: Stage, record: Record, first_weights: dict[str, Tensor], context: JobContext
) -> None:
    first = record.curves[0].values["validation"]
    if 0 < (gain := record.best_score - first) < stage.least_gain:
        record.best_score, record.best_step, record.best_weights = first, 0, first_weights
        context.note(
            f"Validation rose by {gain:.1f} points, which may be chance with so few classes, so "
            "the weights of step 0 are kept."
        )


@contextmanager
def _sharing(stepper: Stepper) -> Iterator[None]:
    stage = stepper.stage
    if not stage.trains_backbone or cluster.size() == 1:
        yield
        return
    stepper.losses = data_parallel(stage.module, stage.losses)
    with shared_statistics(stage.module):
        yield


def _train(stepper: Stepper, record: Record, checkpoint: Checkpoint, context: JobContext) -> None:
    """Cancellation can be raised only when ``record`` matches the weights."""
    stage = stepper.stage
    clock = saved_at = time.monotonic()
    saving_took = 0.0
    with closing(stage.batches(record.step)) as batches:
        while True:
            context.progress(stage.name, record.step, stage.steps)
            due = record.step % stage.validate_every == 0 or record.step == stage.steps
            if due and record.validated_step != record.step:
                try:
                    _validate(stage, record, context)
                except NotNumbers:
                    _diverged(stage, record, context)
                    return
            now = time.monotonic()
            record.seconds, clock = record.seconds + now - clock, now
            if record.step == stage.steps or record.slowings == len(_PACES):
                return
            interval = max(_SECONDS_BETWEEN_CHECKPOINTS, _WORK_PER_CHECKPOINT * saving_took)
            if now - saved_at > interval and _has_numbers(stage.module):
                checkpoint.save(record, stepper.stateful)
                saved_at = time.monotonic()
                saving_took = saved_at - now
            with _interruptible(stage, context):
                values = stepper.step(record.step, next(batches), _PACES[record.slowings])
            if not math.isfinite(values["total"]):
                _diverged(stage, record, context)
                return
            record.step += 1
            record.curves.append(CurvePoint(stage.name, record.step, values))
            context.report(record.curves[-1])


@contextmanager
def _interruptible(stage: Stage, context: JobContext) -> Iterator[None]:
    """A step through a backbone takes a CPU seconds, so look for Cancel at each layer."""
    if not stage.trains_backbone or stage.device.type != "cpu" or cluster.size() > 1:
        yield
        return

    def checked(saved: Tensor) -> Tensor:
        context.check()
        return saved.detach()

    statistics = [buffer.clone() for buffer in stage.module.buffers()]
    try:
        with torch.autograd.graph.saved_tensors_hooks(checked, checked):
            yield
    except Cancelled:
        for buffer, before in zip(stage.module.buffers(), statistics, strict=True):
            buffer.copy_(before)
        raise


def _has_numbers(module: nn.Module) -> bool:
    """A finite loss can still give a gradient that is not, and so spoil the weights."""
    return all(bool(weight.isfinite().all()) for weight in module.parameters())


def _validate(stage: Stage, record: Record, context: JobContext) -> None:
    if not _has_numbers(stage.module):
        raise NotNumbers(stage.name)
    stage.module.eval()
    score = stage.validate(context)
    record.validated_step = record.step
    if score > record.best_score or not stage.keep_best:
        record.best_score, record.best_step = score, record.step
        if stage.keep_best:
            record.best_weights = copy.deepcopy(stage.module.state_dict())
    if 0 < stage.patience <= record.step - max(record.best_step, record.slowed_step):
        stage.module.load_state_dict(record.best_weights)
        record.slowings, record.slowed_step = record.slowings + 1, record.step
    record.curves.append(CurvePoint(stage.name, record.step, {"validation": score}))
    context.report(record.curves[-1])


def _diverged(stage: Stage, record: Record, context: JobContext) -> None:
    problem = f"{stage.name}: the loss stopped being a number at step {record.step + 1:,}."
    if not stage.keep_best or record.best_step == 0:
        raise FewshiftError(f"{problem} Lower the learning rate and train again.")
    context.note(
        f"{problem} The best weights before that, from step {record.best_step:,}, are kept."
    )
