"""Scoring models on a data set's novel classes."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewshift.data.copies import copies_note
from fewshift.data.dataset import Dataset
from fewshift.data.names import listing
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings
from fewshift.episodes.sampler import sample_episodes
from fewshift.jobs import QUIET, JobContext
from fewshift.models.adaptation import adapted
from fewshift.models.model import Model
from fewshift.models.planning import plan_for
from fewshift.models.scoring import score_episodes
from fewshift.models.source import Source, cached_maps
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation
from fewshift.storage.versioned import package_versions


def _notes(model: Model, plan: EpisodePlan) -> Iterator[str]:
    if model.run and model.run.is_untrained:
        yield model.run.untrained_note
    if plan.fell_back:
        yield (
            "Too few classes have enough photos of two attributes for shift episodes, so these "
            "are standard ones."
        )
    if plan.excluded:
        yield (
            f"Left out for having too few photos or attributes for {plan.shots}-shot "
            f"{plan.protocol} episodes: {listing(plan.excluded)}."
        )
    if model.extractor.backbone.is_precomputed and plan.dataset.layout != "manifest":
        yield (
            "With no manifest, the features' rows are taken to be in the order of the paths in "
            "`fewshift inspect DATA --json`, where 2.jpg comes before 10.jpg."
        )
    yield from copies_note(plan.dataset, plan.dataset.rows_of(plan.classes + plan.excluded))
    seen = model.seen_classes(plan.dataset)
    if scored := [name for name in plan.classes if name in seen]:
        yield f"These are not novel: {model.title} trained on other photos of {listing(scored)}."
    elif left_out := [name for name in scored_classes(plan.dataset) if name in seen]:
        yield f"Left out because {model.title} trained or validated on them: {listing(left_out)}."


def evaluate_model(model: Model, plan: EpisodePlan, context: JobContext = QUIET) -> Evaluation:
    notes = list(_notes(model, plan))
    for note in notes:
        if note not in plan.dataset.notes:
            context.note(note)
    started = time.perf_counter()
    episodes = sample_episodes(plan)
    sampled = time.perf_counter()
    vocabulary = model.vocabulary(plan.dataset, episodes.supports, context)
    rows = np.concatenate([episodes.supports, episodes.queries], 2)
    maps = cached_maps(model.extractor, plan.dataset, rows, whole=model.needs.maps, context=context)
    source = Source(maps, vocabulary)
    extracted = time.perf_counter()
    scores = score_episodes(model.method, source, episodes, context, "Scoring episodes")
    seconds = sampled - started + time.perf_counter() - extracted
    scores = scores.reshape(*episodes.queries.shape, plan.ways)
    curves = model.run.curves() if model.run else ()
    return Evaluation(
        model.title, episodes, scores, seconds, provenance(model) | {"notes": notes}, curves
    )


def evaluate_on(
    model: Model, dataset: Dataset, settings: EpisodeSettings, context: JobContext = QUIET
) -> Evaluation:
    """Plan the episodes, let the model learn from the training classes if it can, and score."""
    plan = plan_for([model], dataset, settings)
    return evaluate_model(adapted(model, dataset, context, settings.chosen_classes), plan, context)


def compare_models(
    models: Sequence[Model],
    dataset: Dataset,
    settings: EpisodeSettings,
    context: JobContext = QUIET,
) -> Comparison:
    plan = plan_for(models, dataset, settings)
    titles = [model.title for model in models]
    if len(set(titles)) < len(titles):
        titles = [f"{model.title} ({model.extractor.backbone.title})" for model in models]
    if len(set(titles)) < len(titles):
        titles = [f"{number}. {model.title}" for number, model in enumerate(models, 1)]
    evaluations = (evaluate_model(model, plan, context) for model in models)
    return Comparison(tuple(replace(e, title=t) for e, t in zip(evaluations, titles, strict=True)))


def provenance(model: Model) -> dict[str, Any]:
    run = model.run
    return {
        "method": model.method.name,
        "settings": model.method.params.as_dict(),
        "backbone": model.extractor.backbone.name,
        "weights": model.extractor.backbone.origin,
        "words": model.words.title if model.needs.class_words else None,
        "run": str(run.path) if run else None,
        "untrained": bool(run and run.is_untrained),
        "best_step": run.best_step if run else None,
        "split_seed": run.split_seed if run else None,
        "split": run.classes if run else None,
        "recipe": run.recipe if run else None,
        "recipe_settings": run.recipe_settings if run else None,
        "device": str(model.device),
        "versions": package_versions(),
    }
