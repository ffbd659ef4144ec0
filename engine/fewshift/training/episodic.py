"""The stage that trains a method on episodes, over cached maps or through the backbone."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from fewshift.data.dataset import Ids
from fewshift.features.backbones.networks import Network
from fewshift.heads.inputs import Examples, Shape, TrainingEpisode, membership
from fewshift.heads.method import Method
from fewshift.heads.whitening import Whitening
from fewshift.jobs import JobContext
from fewshift.models.scoring import query_order, score_episodes
from fewshift.models.source import MapReader, Source, Vocabulary, in_memory
from fewshift.results.evaluation import Evaluation
from fewshift.runtime.devices import mixed_precision, seeded, to_device
from fewshift.training.augmentation import LOADERS, PixelLoader
from fewshift.training.data_parallel import joined, own_share
from fewshift.training.stage import Batch, Stage
from fewshift.training.task import Task

_MOST_SHARPENING = 1.3
_EPOCHS_PER_RATE = 10
_FIRST_RATE = 1e-3
"""Where the rate is automatic."""
_PATIENCE = 50, 150
_LEAST_GAIN = 5.0
"""In points, to be divided by the number of validation classes."""


def new_method(task: Task, sample_maps: Tensor, vocabulary: Vocabulary) -> Method:
    text_tower = task.backbone.has_text_tower and not task.paper
    shape = Shape(
        sample_maps.shape[1],
        sample_maps.shape[-1],
        vocabulary.classes.shape[1],
        task.backbone.architecture,
        text_tower,
    )
    with seeded(task.seed):
        return task.method(task.params, shape).to(task.device)


def validation_score(method: Method, source: Source, task: Task, context: JobContext) -> float:
    episodes = task.validation
    scores = score_episodes(method, source, episodes, context)
    return Evaluation("", episodes, scores.reshape(*episodes.queries.shape, -1)).score


def calibrate(method: Method, source: Source, task: Task, context: JobContext) -> None:
    """Choose the confidence scale with the least cross-entropy on the validation episodes."""
    episodes = task.validation
    logits = torch.from_numpy(score_episodes(method, source, episodes, context))
    evidence = method.calibrated(logits, episodes.plan.shots).flatten(0, 1)
    ways, queries = episodes.queries.shape[1:]
    targets = torch.arange(ways).repeat_interleave(queries).repeat(len(episodes))
    # Capped, or validation classes that are all too easy would make every answer certain.
    scales = np.geomspace(1e-4, _MOST_SHARPENING, 80).tolist()
    method.confidence_scale *= min(
        scales, key=lambda scale: float(nn.functional.cross_entropy(scale * evidence, targets))
    )


def frozen_stage(task: Task, method: Method, source: Source, context: JobContext) -> Stage:
    """Train the method alone: the whole of Quick, and the last stage of TFFCN's recipe."""
    paper, optimizers = task.paper, _head_optimizers(task, method)
    steps, options = task.episode_steps if optimizers else 0, method.training_options
    maps, prepare, patience = source.maps, method.prepare, _patience(task)
    every = max(1, steps // options.quick_validations)
    if steps and isinstance(prepare, Whitening):  # It never changes, so once is enough.
        maps = in_memory(
            _whitened(method, source), np.unique(task.episode_rows), torch.float16, context
        )
        prepare = nn.Identity()
    return Stage(
        name=f"Training {method.title}",
        module=method,
        optimizers=optimizers,
        steps=steps,
        load=_episode_loader(task, source.vocabulary, lambda rows, step: maps(rows)),
        losses=_episode_losses(task, method, prepare),
        validate=lambda context: validation_score(method, source, task, context),
        validate_every=paper.episodes_per_epoch if paper else min(every, patience or every),
        keep_best=True,
        seed=task.seed,
        device=task.device,
        rate=_decay(task, 0.5),
        patience=patience,
        least_gain=0 if paper else _LEAST_GAIN / len(task.validation.plan.classes),
        gradient_limit=method.training_options.gradient_limit,
        is_replayable=method.is_replayable,
    )


def _patience(task: Task) -> int:
    """About one pass over the training photos, if the rate is to follow validation."""
    if task.paper or task.optimisation.learning_rate:
        return 0
    return int(np.clip(len(task.train_rows) // task.episode_rows.shape[1], *_PATIENCE))


def _whitened(method: Method, source: Source) -> MapReader:
    def read(rows: Ids) -> Tensor:
        maps = source.maps(rows)
        with mixed_precision(maps.device):
            return method.prepare.forward(maps)

    return read


def end_to_end_stage(
    task: Task, method: Method, network: Network, pixels: PixelLoader, vocabulary: Vocabulary
) -> Stage:
    """Train method and backbone together, as the MCD paper does."""
    assert task.paper is not None

    def images(rows: Ids, step: int) -> Tensor:
        return pixels.augmented(rows, (task.seed, 2, step), own_share())

    def encode(images: Tensor) -> Tensor:
        maps: Tensor = method.prepare(joined(network(images), task.episode_rows.shape[1]))
        return maps

    def validate(context: JobContext) -> float:
        maps = pixels.test_maps(network, task.validation_rows, context)
        return validation_score(method, Source(maps, vocabulary), task, context)

    return Stage(
        name=f"Training {method.title}",
        module=nn.ModuleList([network, method]),
        optimizers=[
            SGD(network.parameters(), lr=1e-4, momentum=0.9, weight_decay=1e-3, fused=True),
            *_head_optimizers(task, method),
        ],
        steps=task.episode_steps,
        load=_episode_loader(task, vocabulary, images),
        losses=_episode_losses(task, method, encode),
        validate=validate,
        validate_every=task.paper.episodes_per_epoch,
        keep_best=True,
        seed=task.seed,
        device=task.device,
        rate=_decay(task, 0.1),
        gradient_limit=method.training_options.gradient_limit,
        is_replayable=method.is_replayable,
        loaders=LOADERS,
        trains_backbone=True,
    )


def _episode_loader(
    task: Task, vocabulary: Vocabulary, read: Callable[[Ids, int], Tensor]
) -> Callable[[int], Batch]:
    """A batch is the queries' targets, then the tensors of the episode's `Examples`."""
    plan, episodes = task.plan, task.episode_rows
    classes, count = np.arange(plan.ways).repeat(plan.queries), plan.ways * plan.shots
    in_class_order = to_device(classes, task.device)

    def load(step: int) -> Batch:
        rows, targets = episodes[step], in_class_order
        if not task.method.takes_slices:
            order = query_order(task.seed, step, len(classes))
            rows = np.concatenate([rows[:count], rows[count:][order]])
            targets = to_device(classes[order], task.device)
        return targets, *vocabulary.examples(rows, read(rows, step)).tensors

    return load


def _episode_losses(
    task: Task, method: Method, encode: Callable[[Tensor], Tensor]
) -> Callable[[Batch], dict[str, Tensor]]:
    plan = task.plan
    members = membership([plan.shots] * plan.ways, task.device)
    count = plan.ways * plan.shots

    def losses(batch: Batch) -> dict[str, Tensor]:
        targets, inputs, *words = batch
        examples = Examples(encode(inputs), *words)
        return method.losses(TrainingEpisode(examples[:count], members, examples[count:], targets))

    return losses


def _head_optimizers(task: Task, method: Method) -> list[Optimizer]:
    weights = list(method.parameters())
    if not weights:
        return []
    rate, decay = task.optimisation.learning_rate or _FIRST_RATE, task.optimisation.weight_decay
    if task.paper and task.paper.optimizer != "adam" and method.training_options.paper_uses_sgd:
        return [SGD(weights, lr=rate, momentum=0.9, weight_decay=decay, fused=True)]
    optimizer = Adam if task.paper else AdamW
    return [optimizer(weights, lr=rate, weight_decay=decay, fused=True)]


def _decay(task: Task, factor: float) -> Callable[[int], float]:
    if task.paper is None:
        return lambda step: 1.0
    period = _EPOCHS_PER_RATE * task.paper.episodes_per_epoch
    return lambda step: factor ** (step // period)
