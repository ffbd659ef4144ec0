"""Scoring models on a data set's novel classes."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from fewshift.data.copies import copies_note
from fewshift.data.dataset import Dataset
from fewshift.data.names import listing
from fewshift.data.splits import scored_classes
from fewshift.episodes.plan import EpisodePlan, EpisodeSettings
from fewshift.episodes.sampler import sample_episodes
from fewshift.heads.zero_shot import ZeroShotAdapter
from fewshift.jobs import QUIET, Event, JobContext, Progress
from fewshift.models.adaptation import adapted
from fewshift.models.controls import controls_between
from fewshift.models.model import Model
from fewshift.models.planning import plan_for
from fewshift.models.scoring import score_episodes
from fewshift.models.source import Source, cached_maps
from fewshift.results.comparison import Comparison
from fewshift.results.credit import setting_name
from fewshift.results.evaluation import Evaluation
from fewshift.storage.versioned import package_versions


def _notes(model: Model, title: str, plan: EpisodePlan) -> Iterator[str]:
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
    if isinstance(model.method, ZeroShotAdapter) and not model.method.reads_names:
        yield f"{model.title} reads no class names here: that needs a text tower, and no whitening."
    seen = model.seen_classes(plan.dataset)
    if scored := [name for name in plan.classes if name in seen]:
        yield f"These are not novel: {title} trained on other photos of {listing(scored)}."
    elif left_out := [name for name in scored_classes(plan.dataset) if name in seen]:
        yield f"Left out because {title} trained or validated on them: {listing(left_out)}."


def evaluate_model(
    model: Model, plan: EpisodePlan, context: JobContext = QUIET, *, title: str = ""
) -> Evaluation:
    title = title or model.title
    started = time.perf_counter()
    episodes = sample_episodes(plan)
    sampled = time.perf_counter()
    notes = [*_notes(model, title, plan), *episodes.notes]
    for note in notes:
        if note not in plan.dataset.notes:
            context.note(note)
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
        title, episodes, scores, seconds, provenance(model) | {"notes": notes}, curves
    )


def evaluate_on(
    model: Model, dataset: Dataset, settings: EpisodeSettings, context: JobContext = QUIET
) -> Evaluation:
    """Plan the episodes, let the model learn from the training classes if it can, and score."""
    plan = plan_for([model], dataset, settings)
    return evaluate_model(adapted(model, dataset, context, settings.chosen_classes), plan, context)


def compare_models(
    models: Sequence[Model],
    plan: EpisodePlan,
    sweep: Sequence[EpisodePlan] = (),
    context: JobContext = QUIET,
    *,
    notes: Sequence[str] = (),
) -> Comparison:
    """Score the models and their controls on ``plan``, and on each plan of ``sweep``."""
    for note in notes:
        context.note(note)

    def scored(title: str, model: Model) -> Evaluation:
        result = evaluate_model(model, plan, context, title=title)
        points = (evaluate_model(model, other, context.part(progress)) for other in sweep)
        facts = {**result.provenance, "notes": [*result.provenance["notes"], *notes]}
        return replace(result, provenance=facts, by_shots=tuple(points))

    def progress(event: Event) -> None:
        if isinstance(event, Progress):
            context.report(event)

    evaluations = tuple(map(scored, _titles(models), models))
    controls = {
        index: tuple(starmap(scored, controls_between(models[0], model).items()))
        for index, model in enumerate(models[1:], 1)
    }
    return Comparison(evaluations, controls)


def _titles(models: Sequence[Model]) -> list[str]:
    """Models of one name are told apart by what differs between them, or else by a number."""
    names = [model.run.name if model.run else model.method.title for model in models]
    details = []
    for name, model in zip(names, models, strict=True):
        twins = [twin for other, twin in zip(names, models, strict=True) if other == name]
        backbone, params = model.extractor.backbone, model.method.params
        is_shared = len({twin.extractor.backbone.description for twin in twins}) == 1
        detail = "" if is_shared else f" on {backbone.description}"
        for field in params.fields():
            value = getattr(params, field.name)
            values = {getattr(twin.method.params, field.name, None) for twin in twins}
            if value != field.default and len(values) > 1:
                amount = "" if isinstance(value, bool) else f" {value}"
                word = "without" if value is False else "with"
                detail += f" {word} {setting_name(field.name)}{amount}"
        details.append(detail)
    titles = [model.title + detail for model, detail in zip(models, details, strict=True)]
    if len({*zip(names, details, strict=True)}) < len(models):
        return [f"{title} #{number}" for number, title in enumerate(titles, 1)]
    return titles


def provenance(model: Model) -> dict[str, Any]:
    run, params = model.run, model.method.params
    values = {field: getattr(params, field.name) for field in params.fields()}
    return {
        "method": model.method.name,
        "method_title": model.method.title,
        "transductive": model.method.is_transductive,
        "settings": params.as_dict(),
        "additions": [field.name for field, value in values.items() if field.addition and value],
        "changed_settings": {
            field.name: value
            for field, value in values.items()
            if value != field.default and not field.addition
        },
        "trained_on": model.trained_on or None,
        "backbone_title": model.extractor.backbone.description,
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
        "precision": model.extractor.precision,
        "versions": package_versions(),
    }
