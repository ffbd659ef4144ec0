"""Training a run."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch

from fewshift.data.dataset import Dataset
from fewshift.data.index import require_unchanged
from fewshift.data.names import listing
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.jobs import QUIET, Event, JobContext
from fewshift.models import runs
from fewshift.models.adaptation import load_adapted
from fewshift.models.model import SEEN_PHOTOS, Model, load_model, needs_training
from fewshift.models.spec import ModelSpec
from fewshift.plugins import plugins_of
from fewshift.runtime import gpu_workers
from fewshift.storage.atomic import discard, staged
from fewshift.storage.cache import trim_cache
from fewshift.storage.checksums import is_intact, read_checksum, write_checksum
from fewshift.storage.home import cache_folder, data_folder
from fewshift.storage.locks import hold, taking_turns
from fewshift.storage.versioned import package_versions
from fewshift.training import progress_log
from fewshift.training.checkpoints import WAITING, Checkpoint
from fewshift.training.recipes import Trained, save_weights, train_paper, train_quick
from fewshift.training.task import Task, prepare_task


def train_run(
    dataset: Dataset,
    spec: ModelSpec,
    settings: EpisodeSettings,
    out: Path | None = None,
    context: JobContext = QUIET,
) -> runs.Run:
    """Train, or resume the same unfinished training, into ``out`` or else the run library.

    Of ``settings``, training reads the ways, the shots, the seeds and the chosen classes.
    """
    if out is not None:
        runs.check_free(out)
    task = _checked_task(dataset, spec, settings, context)
    if out is None:
        name = _unused(f"{task.method.title} on {dataset.name}")
        return _train(task, runs.new_run_path(), name, context)
    with progress_log.published(out) as publish:

        def tell(event: Event) -> None:
            publish(event)
            context.report(event)

        return _train(task, out, out.absolute().name, context.part(tell))


def ready_model(
    dataset: Dataset | None, spec: ModelSpec, settings: EpisodeSettings, context: JobContext = QUIET
) -> Model:
    """Load a model, training it first if it needs that and the same training is not cached."""
    if dataset is None or not needs_training(spec):
        for_demo, chosen = bool(dataset and dataset.is_demo), settings.chosen_classes
        return load_adapted(spec, dataset, context, for_demo=for_demo, chosen=chosen)
    task = _checked_task(dataset, spec, settings, context)
    if task.needs.class_words:  # A name with no vector should stop this before the training.
        task.word_vectors(task.split.test, context)
    # Quick runs take a minute to repeat, so they may be cleared with the cache.
    folder = (data_folder if task.paper else cache_folder)("trained") / task.key()
    hold(folder, task)
    with taking_turns(folder.with_name(f".{folder.name}.lock"), WAITING, context):
        if not _is_sound(folder, is_costly=bool(task.paper)):
            discard(folder)
            _train(task, folder, task.method.title, context, with_checksum=True)
            trim_cache()
    model = load_model(replace(spec, run=str(folder), backbone="", settings=task.scoring), context)
    hold(folder, model.run)
    return model


def _is_sound(folder: Path, *, is_costly: bool) -> bool:
    """Days of training are not thrown away for the loss of the checksum alone."""
    return is_intact(folder) or (is_costly and runs.is_run(folder) and not read_checksum(folder))


def check_test_episodes(
    dataset: Dataset, specs: Sequence[ModelSpec], settings: EpisodeSettings
) -> None:
    """Refuse episodes that the test classes cannot fill, before any training or download."""
    if any(map(needs_training, specs)):
        plan_episodes(dataset, settings.split(dataset).test, settings)
    elif not any(spec.run for spec in specs):
        plan_episodes(dataset, scored_classes(dataset, (), settings.chosen_classes), settings)


def _checked_task(
    dataset: Dataset, spec: ModelSpec, settings: EpisodeSettings, context: JobContext
) -> Task:
    """Checkpoints and cached runs are filed under the photos as they were when opened."""
    task = prepare_task(dataset, spec, settings)
    require_unchanged(dataset.paths, dataset.digests.tolist(), context)
    return task


def _unused(name: str) -> str:
    taken = {run.name for run in runs.list_runs()}
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 2))
    return next(candidate for candidate in (name, *numbered) if candidate not in taken)


def _train(
    task: Task, target: Path, name: str, context: JobContext, *, with_checksum: bool = False
) -> runs.Run:
    for note in task.outline.notes:
        context.note(note)
    if task.outline.has_too_few_classes and (
        others := runs.from_other_data(runs.list_runs(), task.dataset.fingerprint)
    ):
        names = listing([run.name for run in others])
        context.note(f"Saved runs from other data can be used on these classes: {names}.")

    def work(device: torch.device, context: JobContext) -> runs.Run:
        return _train_here(replace(task, device=device), target, name, context, with_checksum)

    return gpu_workers.train(work, task.device, context)


def _train_here(
    task: Task, target: Path, name: str, context: JobContext, with_checksum: bool
) -> runs.Run:
    with staged(target) as draft:
        draft.mkdir()
        trained = train_paper(task, draft, context) if task.paper else train_quick(task, context)
        if trained.extractor.backbone.weights and not task.paper:
            shutil.copyfile(trained.extractor.weights, draft / runs.BACKBONE_FILE)
        seen = task.dataset.digests[task.dataset.rows_of(task.split.train + task.split.val)]
        photos = {SEEN_PHOTOS: torch.from_numpy(np.unique(seen))}
        save_weights(trained.method, draft / runs.WEIGHTS_FILE, **photos)
        runs.write_curves([point for record in trained.records for point in record.curves], draft)
        runs.write_record(runs.with_checksums(_describe(task, trained, target, name), draft), draft)
        if with_checksum:
            write_checksum(draft)
    Checkpoint(task.key()).discard()
    return runs.open_run(target)


def _describe(task: Task, trained: Trained, path: Path, name: str) -> runs.Run:
    settings = task.outline.settings
    return runs.Run(
        path=path,
        name=name,
        method=task.method.name,
        recipe="paper" if task.paper else "quick",
        settings={**task.params.as_dict(), **task.scoring},
        recipe_settings=task.paper.as_dict() if task.paper else {},
        shape={k: v for k, v in asdict(trained.method.shape).items() if k != "views"},
        backbone=trained.extractor.backbone,
        backbone_identity=trained.extractor.identity,
        words=task.words,
        words_identity=task.words_identity,
        dataset=task.dataset.name,
        fingerprint=task.dataset.fingerprint,
        classes=task.split.parts,
        seed=task.seed,
        ways=task.plan.ways,
        shots=task.plan.shots,
        validation_metric="hm" if task.validation.plan.protocol == "shift" else "accuracy",
        validation_score=trained.records[-1].best_score,
        best_step=trained.records[-1].best_step,
        seconds=sum(record.seconds for record in trained.records),
        device=str(task.device),
        created=datetime.now(UTC).isoformat(),
        versions=package_versions(),
        notes=task.notes,
        plugins=plugins_of(task.method.registered_from, task.backbone.record.origin),
        split_seed=settings.seed_of_split,
        chosen_splits=tuple(part for part, names in settings.chosen_classes.parts.items() if names),
        validation_task=task.outline.validation_task,
    )
