"""The stages that train a backbone on class labels: pretraining and self-distillation."""

import functools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import SGD, Adam

from fewshift.data.dataset import Ids
from fewshift.features.backbones.networks import Network, build_network
from fewshift.heads.inputs import Shape
from fewshift.heads.metric import pool
from fewshift.jobs import JobContext
from fewshift.methods.protonet import ProtoNet
from fewshift.models.source import Source, Vocabulary
from fewshift.runtime.devices import seeded, to_device
from fewshift.training.augmentation import LOADERS, PixelLoader
from fewshift.training.data_parallel import joined, own_share
from fewshift.training.episodic import validation_score
from fewshift.training.stage import Batch, Stage
from fewshift.training.task import Task

_TEMPERATURE = 4.0
_RATE_DROPS = (0.6, 0.8)
"""After epochs 60 and 80 of the published 100; shorter runs keep the proportions."""
_VALIDATIONS = 10


class Classifier(nn.Module):
    """A backbone with a linear layer over the training classes."""

    def __init__(self, task: Task, stream: int) -> None:
        super().__init__()
        size = task.backbone.size
        with seeded(task.seed, stream), torch.no_grad():
            self.network: Network = build_network(task.backbone).eval()
            self.blank_maps = self.network(torch.zeros(1, size, size, 3))
            self.linear = nn.Linear(self.blank_maps.shape[-1], len(task.split.train))
        self.to(task.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.linear(pool(self.network(pixels)))
        return logits.float()


def distillation_losses(student: Tensor, teacher: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Equation 4 of the TFFCN paper, from both networks' logits."""
    softened = [(logits / _TEMPERATURE).log_softmax(1) for logits in (student, teacher)]
    divergence = functional.kl_div(softened[0], softened[1], reduction="batchmean", log_target=True)
    return {
        "class": 0.5 * functional.cross_entropy(student, labels),
        "distillation": 0.5 * _TEMPERATURE**2 * divergence,
    }


def label_stage(
    task: Task,
    learner: Classifier,
    teacher: Classifier | None,
    pixels: PixelLoader,
    vocabulary: Vocabulary,
) -> Stage:
    """Pretraining, or self-distillation if there is a teacher."""
    paper = task.paper
    assert paper is not None
    stream = 0 if teacher is None else 1
    rows = task.train_rows
    labels = np.unique(task.dataset.class_ids[rows], return_inverse=True)[1]
    steps_per_epoch = max(1, len(rows) // paper.batch_size)
    epochs = paper.pretrain_epochs if teacher is None else paper.distill_epochs
    steps = epochs * steps_per_epoch

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> Ids:
        return np.random.default_rng((task.seed, 3, stream, epoch)).permutation(len(rows))

    def load(step: int) -> tuple[Tensor, Tensor]:
        epoch, batch = divmod(step, steps_per_epoch)
        chosen = order(epoch)[batch * paper.batch_size : (batch + 1) * paper.batch_size]
        images = pixels.augmented(rows[chosen], (task.seed, stream, step), own_share())
        return images, to_device(labels[chosen], task.device)

    def losses(batch: Batch) -> dict[str, Tensor]:
        images, targets = batch
        logits = joined(learner(images), len(targets))
        if teacher is None:
            return {"class": functional.cross_entropy(logits, targets)}
        with torch.no_grad():
            taught = joined(teacher(images), len(targets))
        return distillation_losses(logits, taught, targets)

    def validate(context: JobContext) -> float:
        source = Source(
            pixels.test_maps(learner.network, task.validation_rows, context), vocabulary
        )
        return validation_score(ProtoNet(ProtoNet.Params(), Shape()), source, task, context)

    def rate(step: int) -> float:
        return 0.1 ** sum(step >= drop * steps for drop in _RATE_DROPS) if uses_sgd else 1.0

    uses_sgd = paper.stages.pretrains_with_sgd
    return Stage(
        name="Pretraining" if teacher is None else "Self-distillation",
        module=learner,
        optimizers=[
            SGD(learner.parameters(), lr=0.05, momentum=0.9, weight_decay=5e-4, fused=True)
            if uses_sgd
            else Adam(learner.parameters(), lr=1e-3, fused=True)
        ],
        steps=steps,
        load=load,
        losses=losses,
        validate=validate,
        validate_every=steps_per_epoch * max(1, epochs // _VALIDATIONS),
        keep_best=False,
        seed=task.seed,
        device=task.device,
        rate=rate,
        is_replayable=True,
        loaders=LOADERS,
        trains_backbone=True,
    )
