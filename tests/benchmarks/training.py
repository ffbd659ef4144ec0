"""Training beside plain loops. Validation is left out of the time on both sides."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from extraction import WORKERS, PlainPhotos
from figures import Figure
from timing import DEVICE, ON_GPU, side_by_side
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision import models, transforms

from fewshift.episodes.plan import EpisodeSettings
from fewshift.features.extraction import Extractor
from fewshift.jobs import QUIET
from fewshift.models.spec import ModelSpec
from fewshift.training.augmentation import PixelLoader
from fewshift.training.episodic import frozen_stage, validation_score
from fewshift.training.pretraining import Classifier, label_stage
from fewshift.training.recipes import fitted_method
from fewshift.training.stage import Stepper
from fewshift.training.task import prepare_task

_EQUATIONS_ONLY = ("wide_episodes", "even_keys", "plain_queries", "split_attributes")
_LITERAL = {
    "mcd": dict.fromkeys(_EQUATIONS_ONLY, False)
    | {"steps": 300, "learning_rate": 1e-5, "train_queries": 4},
    "tffcn": {},
}


def take_steps(stage):
    stepper = Stepper(stage)
    for step, batch in enumerate(stage.batches()):
        stepper.step(step, batch)


def literal_mcd(method, examples, plan):
    """Equations 1 to 18, each projection applied to each position as written."""

    def attend(askers, maps):
        logits = method.w_query(askers) @ method.w_key(maps).mT / math.sqrt(maps.shape[-1])
        return logits.softmax(-1) @ method.w_value(maps)

    def decouple(words, maps):
        semantic = method.g(words)
        share = method.h(semantic)
        return share * attend(semantic[:, None], maps)[:, 0] + (1 - share) * semantic

    supports, queries = examples[: plan.ways], examples.maps[plan.ways :].flatten(1, 2)
    maps, counted = supports.maps.flatten(1, 2), supports.has_attribute
    objects = decouple(supports.class_words, maps)
    attributes = decouple(supports.attribute_words, maps)
    share = method.h(attributes)
    errors = (share * attributes + (1 - share) * objects - maps.mean(1)).square().mean(1)
    logits = method.metric(method.norm(queries + attend(queries, queries)).mean(1), objects)
    targets = torch.arange(plan.ways, device=DEVICE).repeat_interleave(plan.queries)
    reconstruction = (errors * counted).sum() / counted.sum().clamp_min(1)
    return functional.cross_entropy(logits, targets) + method.params.gamma * reconstruction


def literal_tffcn(method, examples, plan):
    """Equation 2, with the whole network run for every sample."""
    source, queries = examples.maps[: plan.ways], examples.maps[plan.ways :]
    target = (source + queries.unflatten(0, (plan.ways, -1)).sum(1)) / (1 + plan.queries)
    count = method.params.train_generated
    inputs = method._scaled(source).logit(0.01).repeat_interleave(count, 0).permute(0, 3, 1, 2)
    noisy = method.conditioner(inputs) + torch.randn(
        len(inputs), *method.noise_shape, device=DEVICE
    )
    maps = (method.output(method._upsample(noisy)) + inputs).sigmoid().permute(0, 2, 3, 1)
    errors = (maps - method._scaled(target).repeat_interleave(count, 0)) * method.span
    return errors.square().mean() / (source - target).square().mean()


def heads(data):
    """The Quick recipe's steps, from the same first weights and on the same episodes."""
    figures = []
    for name, literal in (("mcd", literal_mcd), ("tffcn", literal_tffcn)):
        task = prepare_task(data, ModelSpec(name, settings=_LITERAL[name]), EpisodeSettings())
        extractor = Extractor.open(task.backbone, DEVICE, QUIET)
        first, source = fitted_method(task, extractor, task.vocabulary(QUIET), QUIET)
        theirs, own = copy.deepcopy(first).train(), copy.deepcopy(first)
        stage = frozen_stage(task, own, source, QUIET)
        take_steps(replace(frozen_stage(task, first, source, QUIET), steps=3))

        def usual(method=theirs, task=task, source=source, literal=literal):
            rate = task.optimisation.learning_rate
            optimizer = torch.optim.AdamW(method.parameters(), lr=rate, weight_decay=0)
            for rows in task.episode_rows:
                examples = method.prepared(source.examples(rows))
                loss = literal(method, examples, task.plan)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                loss.item()

        def ours(task=task, method=own, source=source):
            take_steps(frozen_stage(task, method, source, QUIET))

        title = f"{stage.steps} training steps of {first.title} against the literal ones"
        figures.append(side_by_side(title, 3, usual, ours, 1))
        slow, fast = (validation_score(one.eval(), source, task, QUIET) for one in (theirs, own))
        figures.append(
            Figure("  validation score lost", slow - fast, "<= 0.3", f"{slow:.2f}, {fast:.2f}")
        )
    return figures


def paper_epoch(data):
    """Pretraining ResNet-18 at 224 pixels in batches of 64. On a CPU the epoch is cut to 4."""
    spec = ModelSpec("tffcn", recipe="paper", settings={"pretrain_epochs": 1})
    task = prepare_task(data, spec, EpisodeSettings())
    pixels = PixelLoader(task)
    learner, vocabulary = Classifier(task, 0), task.vocabulary(QUIET)
    stage = label_stage(task, learner, None, pixels, vocabulary)
    stage = stage if ON_GPU else replace(stage, steps=4)
    rows = task.train_rows[: 64 * stage.steps]
    labels = torch.from_numpy(np.unique(data.class_ids[rows], return_inverse=True)[1])
    photos = PlainPhotos(
        [data.paths[row] for row in rows],
        transforms.RandomResizedCrop(224),
        transforms.ColorJitter(0.4, 0.4, 0.4),
        transforms.RandomHorizontalFlip(),
    )
    loader = DataLoader(
        photos, 64, shuffle=True, num_workers=WORKERS, pin_memory=ON_GPU, persistent_workers=True
    )
    plain = models.resnet18(num_classes=len(task.split.train)).to(DEVICE)
    optimizer = torch.optim.SGD(plain.parameters(), lr=0.05, momentum=0.9, weight_decay=5e-4)

    def usual():
        for images, indices in loader:
            loss = functional.cross_entropy(plain(images.to(DEVICE)), labels[indices].to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    def first_epoch():
        fresh = PixelLoader(task)
        take_steps(replace(label_stage(task, learner, None, fresh, vocabulary), steps=stage.steps))

    # Fewshift keeps decoded photos in memory, so only its first epoch decodes them.
    title, target = f"paper-recipe epoch of {stage.steps} steps", 2 if ON_GPU else 1.5
    return [
        side_by_side(f"A later {title}", target, usual, lambda: take_steps(stage)),
        side_by_side(f"The first {title}", target, usual, first_epoch),
    ]
