"""How long the Paper recipe will take here, from a few timed steps of each stage."""

import math
import statistics
import time
from dataclasses import replace
from functools import partial

import torch

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.models.source import Source
from fewshift.models.spec import ModelSpec
from fewshift.runtime import gpu_workers
from fewshift.training.augmentation import PixelLoader
from fewshift.training.episodic import end_to_end_stage, frozen_stage, new_method
from fewshift.training.pretraining import Classifier, label_stage
from fewshift.training.stage import Stage, Stepper
from fewshift.training.task import Task, prepare_task

_SECONDS_PER_STAGE = 0.5
_PROBE_PHOTOS = 64


def estimate_seconds(
    dataset: Dataset, spec: ModelSpec, settings: EpisodeSettings, context: JobContext = QUIET
) -> dict[str, float]:
    """Seconds for each stage by name, from its start."""
    task = prepare_task(dataset, spec, settings)
    return gpu_workers.train(partial(_estimates, task), task.device, context)


def _estimates(task: Task, device: torch.device, context: JobContext) -> dict[str, float]:
    task = replace(task, device=device)
    paper = task.paper
    if paper is None:
        raise FewshiftError("Only the Paper recipe is estimated. Quick takes minutes at most.")
    context.progress("Timing a few steps")
    vocabulary = task.vocabulary(context)
    pixels = PixelLoader(task)
    learner = Classifier(task, 0)
    probe = task.train_rows[:_PROBE_PHOTOS]
    pixels.test_maps(learner.network, probe, context)
    started = time.perf_counter()
    probe_maps = pixels.test_maps(learner.network, probe, context)(probe)
    per_photo = (time.perf_counter() - started) / len(probe)

    def seconds(stage: Stage, passes: int | None = None) -> float:
        passes = passes or math.ceil(stage.steps / stage.validate_every) + 1
        validation = passes * len(task.validation_rows) * per_photo
        return stage.steps * _step_seconds(stage, context) + validation

    estimates = {}
    if not paper.checkpoint:
        for teacher in (None, Classifier(task, 1).eval())[: 2 if paper.distill_epochs else 1]:
            stage = label_stage(task, learner, teacher, pixels, vocabulary)
            estimates[stage.name] = seconds(stage)
    method = new_method(task, learner.blank_maps, vocabulary)
    if not paper.stages.freezes_backbone:
        stage = end_to_end_stage(task, method, learner.network, pixels, vocabulary)
        return estimates | {stage.name: seconds(stage)}
    stand_in = Source(lambda rows: probe_maps[rows % len(probe)], vocabulary)
    stage = frozen_stage(task, method, stand_in, context)
    return estimates | {stage.name: seconds(stage, 1) + len(task.train_rows) * per_photo}


def _step_seconds(stage: Stage, context: JobContext) -> float:
    """The median of a few steps, leaving out the first, which pays for warming up."""
    stepper, times = Stepper(stage), []
    for step in range(stage.steps):
        context.check()
        started = time.perf_counter()
        stepper.step(step, stage.load(step))
        times.append(time.perf_counter() - started)
        if len(times) > 1 and sum(times[1:]) > _SECONDS_PER_STAGE:
            break
    return statistics.median(times[1:] or times or [0.0])
