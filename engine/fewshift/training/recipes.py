"""Quick and Paper: which stages run, in what order, on what."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from fewshift.data.splits import FEWEST_TO_LEARN_FROM
from fewshift.features.backbones.networks import Network
from fewshift.features.backbones.weights import imagenet_classifier, load_weights
from fewshift.features.extraction import Extractor
from fewshift.features.given import open_extractor
from fewshift.heads.inputs import BaseClasses
from fewshift.heads.method import Method
from fewshift.heads.nouns import prepare_nouns
from fewshift.jobs import QUIET, JobContext
from fewshift.models.runs import BACKBONE_FILE
from fewshift.models.source import Source, Vocabulary, base_classes, cached_maps
from fewshift.runtime import cluster
from fewshift.runtime.devices import to_device
from fewshift.training.augmentation import PixelLoader
from fewshift.training.checkpoints import Checkpoint, Record
from fewshift.training.data_parallel import require_shares
from fewshift.training.episodic import (
    calibrate,
    end_to_end_stage,
    frozen_stage,
    new_method,
)
from fewshift.training.keys import key_of
from fewshift.training.loop import run_stage
from fewshift.training.pretraining import Classifier, label_stage
from fewshift.training.settings import PaperParams
from fewshift.training.task import Task
from fewshift.words.tower import noun_vectors

_MOST_BASE_PHOTOS = 20_000
_SAMPLE_MAPS = 256


@dataclass(frozen=True, eq=False)
class Trained:
    method: Method
    extractor: Extractor
    records: list[Record]


def save_weights(module: nn.Module, path: Path, **extra: torch.Tensor) -> None:
    tensors = module.state_dict() | extra
    # save_file would make a file that only its owner can read.
    path.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def train_quick(task: Task, context: JobContext) -> Trained:
    extractor = open_extractor(task.backbone, task.device, context, task.precision).of(task.dataset)
    prepare_nouns(task.backbone, context)
    return _train_on_frozen(task, extractor, task.vocabulary(context), [], context)


def train_paper(task: Task, folder: Path, context: JobContext) -> Trained:
    """Train from pixels, and write the backbone into ``folder``."""
    assert task.paper is not None
    vocabulary = task.vocabulary(context)
    learner = _first_classifier(task, context)
    method = new_method(task, learner.blank_maps, vocabulary)  # Refuses too small a map, now.
    require_shares(task.paper.batch_size, task.plan.ways * (task.plan.shots + task.plan.queries))
    cluster.start_others(partial(_help_from_pixels, task))
    network, records = _train_from_pixels(task, learner, method, vocabulary, context)
    save_weights(network.body, folder / BACKBONE_FILE)
    backbone = replace(task.backbone, weights=str(folder / BACKBONE_FILE))
    extractor = Extractor.open(backbone, task.device, context, task.precision)
    if task.paper.stages.freezes_backbone:
        return _train_on_frozen(task, extractor, vocabulary, records, context)
    maps = cached_maps(extractor, task.dataset, task.validation_rows, whole=True, context=context)
    calibrate(method, Source(maps, vocabulary), task, context)
    return Trained(method, extractor, records)


def _help_from_pixels(task: Task) -> None:
    task = replace(task, device=cluster.own_device(task.device))
    vocabulary, learner = task.vocabulary(QUIET), _first_classifier(task, QUIET)
    method = new_method(task, learner.blank_maps, vocabulary)
    _train_from_pixels(task, learner, method, vocabulary, QUIET)


def _first_classifier(task: Task, context: JobContext) -> Classifier:
    assert task.paper is not None
    learner = context.wait_for(partial(Classifier, task, 0))
    if task.paper.checkpoint or task.paper.imagenet:
        load_weights(learner.network, task.backbone, task.backbone.weights_file(context))
    return learner


def _train_from_pixels(
    task: Task, learner: Classifier, method: Method, vocabulary: Vocabulary, context: JobContext
) -> tuple[Network, list[Record]]:
    """The stages that change the backbone, which every process under torchrun takes part in."""
    paper, records = task.paper, []
    assert paper is not None
    pixels = PixelLoader(task)
    if not paper.checkpoint:
        # These stages do not depend on the method, so their checkpoints stay for the next one.
        lengths = paper.schedule, paper.batch_size, paper.pretrain_epochs
        key = key_of(task.backbone_key(), *lengths)
        if paper.smallest_crop != PaperParams.smallest_crop:  # Usual ones keep their stored stages.
            key = key_of(key, paper.smallest_crop)
        stage = label_stage(task, learner, None, pixels, vocabulary)
        records.append(run_stage(stage, Checkpoint(key), context))
        if paper.distill_epochs:
            teacher, learner = learner, Classifier(task, 1)
            stage = label_stage(task, learner, teacher, pixels, vocabulary)
            records.append(run_stage(stage, Checkpoint(key_of(key, paper.distill_epochs)), context))
    if not paper.stages.freezes_backbone:
        stage = end_to_end_stage(task, method, learner.network, pixels, vocabulary)
        records.append(run_stage(stage, Checkpoint(task.key()), context))
    return learner.network, records


def _train_on_frozen(
    task: Task,
    extractor: Extractor,
    vocabulary: Vocabulary,
    records: list[Record],
    context: JobContext,
) -> Trained:
    method, source = fitted_method(task, extractor, vocabulary, context)
    record = run_stage(frozen_stage(task, method, source, context), Checkpoint(task.key()), context)
    calibrate(method, source, task, context)
    return Trained(method, extractor, [*records, record])


def fitted_method(
    task: Task, extractor: Extractor, vocabulary: Vocabulary, context: JobContext
) -> tuple[Method, Source]:
    """The method before its first gradient step, and the features that it will learn from."""
    learns = task.needs.training or task.needs.adapts
    base_rows = np.random.default_rng(task.seed).permutation(task.train_rows)[:_MOST_BASE_PHOTOS]
    rows = task.validation_rows
    if learns:  # Maps are large, and a short training meets few of a large data set's photos.
        rows = np.concatenate([rows, base_rows[:_SAMPLE_MAPS], task.episode_rows.ravel()])
    maps = cached_maps(extractor, task.dataset, rows, whole=task.needs.maps, context=context)
    source = Source(maps, vocabulary)
    method = new_method(task, maps(rows[:1]), vocabulary)
    if learns and not task.paper:
        base = base_classes(extractor, task.dataset, base_rows, context)
        base = replace(
            base,
            sample_maps=maps(base_rows[:_SAMPLE_MAPS]),
            attribute_ids=to_device(task.dataset.attribute_ids[base_rows], task.device),
            attribute_words=vocabulary.attributes,
        )
        if getattr(task.params, "name_prior", False):
            base = _with_nouns(base, task, extractor, context)
        with torch.no_grad():
            method.fit(base)
    return method, source


def _with_nouns(
    base: BaseClasses, task: Task, extractor: Extractor, context: JobContext
) -> BaseClasses:
    backbone, width = task.backbone, base.pooled.shape[1]
    if len(task.split.train) < FEWEST_TO_LEARN_FROM:  # Their mean is no centre for a direction.
        context.note(f"There is no name prior: it takes {FEWEST_TO_LEARN_FROM} training classes.")
        return base
    if task.reads_tower:
        vectors = torch.tensor(noun_vectors(backbone.record, context), device=task.device)
        return replace(base, noun_words=vectors, noun_directions=vectors)
    nouns = None if backbone.is_precomputed else imagenet_classifier(extractor.weights, width)
    if nouns is None:
        context.note(f"There is no name prior: {backbone.title} has no ImageNet classifier.")
        return base
    names, directions = nouns
    found = task.words.find(names, context)[0]
    known = [index for index, name in enumerate(names) if name in found]
    if not known:
        return base
    words = torch.from_numpy(np.stack([found[names[index]] for index in known]))
    return replace(
        base, noun_words=words.to(task.device), noun_directions=directions[known].to(task.device)
    )
