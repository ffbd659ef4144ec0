"""Each command: call the API, then describe the result both as data and as text."""

from dataclasses import asdict

import fewshift
from fewshift.cli.plumbing import (
    Arguments,
    Output,
    api_options,
    as_given,
    command,
    load_data,
    noted_data,
    output_file,
    photo_paths,
    skipped_lines,
)
from fewshift.data.splits import FEWEST_TO_LEARN_FROM
from fewshift.jobs import JobContext
from fewshift.storage.atomic import staged
from fewshift.storage.cache import size_text
from fewshift.studies import STUDIES


@command
def _list(arguments: Arguments, context: JobContext) -> Output:
    runs = fewshift.list_runs()
    methods, backbones = fewshift.method_names(), fewshift.backbone_names()
    lines = [f"Methods: {', '.join(methods)}", f"Backbones: {', '.join(backbones)}"]
    lines += [f"Studies: {', '.join(STUDIES)}"]
    lines += [f"Run: {run.title} ({run.path})" for run in runs]
    saved = [
        {
            "name": run.name,
            "method": run.method,
            "path": str(run.path),
            "untrained": run.is_untrained,
        }
        for run in runs
    ]
    return Output(
        {"methods": methods, "backbones": backbones, "studies": list(STUDIES), "runs": saved},
        "\n".join(lines),
    )


@command
def _inspect(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.data.copies import count_copies, dataset_groups, with_copies_noted
    from fewshift.data.dataset import SPLITS
    from fewshift.data.names import listing

    dataset = with_copies_noted(load_data(arguments, context), context)
    splits = {split: dataset.classes_in(split) for split in SPLITS if dataset.classes_in(split)}
    record = {
        "images": len(dataset),
        "paths": as_given(dataset.paths, dataset, arguments),
        "classes": dataset.classes,
        "attributes": dataset.attributes,
        "skipped": [*map(asdict, dataset.skipped)],
        "unlabelled": dataset.unlabelled,
        "layout": dataset.layout,
        "splits": splits,
        "counts": dataset.class_counts(),
        "near_copies": count_copies(dataset_groups(dataset)),
        "notes": dataset.notes,
        "fingerprint": dataset.fingerprint,
    }
    lines = [
        f"{dataset.name}: {len(dataset):,} images, read as {dataset.layout}",
        f"Classes ({len(dataset.classes):,}): {listing(dataset.classes, 12)}",
        f"Attributes ({len(dataset.attributes):,}): {listing(dataset.attributes, 12) or 'none'}",
        *(
            f"{split}: {len(names):,} classes, {len(dataset.rows_of(names)):,} images"
            for split, names in splits.items()
        ),
        *dataset.notes,
        *skipped_lines(dataset.skipped),
    ]
    return Output(record, "\n".join(lines))


@command
def _embed(arguments: Arguments, context: JobContext) -> Output:
    import numpy as np

    out = output_file(arguments, ".npy")
    embedding = fewshift.embed(photo_paths(arguments), context=context, **api_options(arguments))
    with staged(out) as draft, draft.open("wb") as file:
        np.save(file, embedding.features)
    rows, width = embedding.features.shape
    lines = [
        f"Wrote {rows:,} rows of {width} features to {out}",
        *skipped_lines(embedding.skipped),
    ]
    record = {"paths": embedding.paths, "skipped": [*map(asdict, embedding.skipped)]}
    return Output(record, "\n".join(lines))


@command
def _search(arguments: Arguments, context: JobContext) -> Output:
    like = arguments.get("like")
    words, *paths = [None, *arguments["paths"]] if like else arguments["paths"]
    if not paths:
        raise fewshift.FewshiftError('Give the words and then the photos: search "a red car" DIR.')
    found = photo_paths({"paths": paths})
    matches = fewshift.search(words, found, like=like, context=context, **api_options(arguments))
    for line in skipped_lines(matches.skipped):
        context.note(line)
    return Output(asdict(matches), "\n".join(matches.paths))


@command
def _train(arguments: Arguments, context: JobContext) -> Output:
    dataset, options = noted_data(arguments, context), api_options(arguments)
    if "estimate" in arguments:
        seconds = fewshift.estimate_training(dataset, context=context, **options)
        lines = [f"{stage}: about {time / 60:,.1f} minutes" for stage, time in seconds.items()]
        return Output({"seconds": seconds}, "\n".join(lines))
    run = fewshift.train(dataset, out=arguments.get("out"), context=context, **options)
    path = arguments.get("out", str(run.path))
    record = {
        "run": path,
        "losses": run.losses,
        "validation": {run.validation_metric: run.validation_score},
        "best_step": run.best_step,
        "untrained": run.is_untrained,
        "ways": run.ways,
        "shots": run.shots,
        "validation_task": run.validation_task,
        "split_seed": run.split_seed,
        "seconds": run.seconds,
        "classes": run.classes,
        "notes": run.notes,
    }
    lines = [f"Saved {path} (step {run.best_step:,}; validation {run.validation_text})"]
    if run.is_untrained:
        lines.append(run.untrained_note)
    if len(run.classes["train"]) < FEWEST_TO_LEARN_FROM:
        lines.append(
            "A run from larger data may do better: give `fewshift evaluate` --train-on OTHER_DATA "
            "or --model RUN."
        )
    return Output(record, "\n".join(lines))


@command
def _predict(arguments: Arguments, context: JobContext) -> Output:
    result = fewshift.predict(
        arguments.get("support"),
        photo_paths(arguments) or None,
        project=arguments.get("project"),
        unlabelled=photo_paths(arguments, "unlabelled"),
        context=context,
        **api_options(arguments),
    )
    predictions = [
        {
            "path": row.photo.path,
            "label": row.label,
            "confidence": row.confidence,
            "nearest": row.nearest,
            "familiarity": row.familiarity,
            "is_support": row.is_support,
        }
        for row in result.rows
    ]
    lines = [
        f"{row.photo.path}\t{row.label or '(unknown)'}\t{row.confidence:.0%}"
        + ("\t(also a support)" if row.is_support else "")
        for row in result.rows
    ]
    record = {
        "predictions": predictions,
        "labels": result.classes,
        "skipped": [*map(asdict, result.skipped)],
    }
    return Output(record, "\n".join(lines + skipped_lines(result.skipped)))


@command
def _export(arguments: Arguments, context: JobContext) -> Output:
    out = output_file(arguments, ".onnx")
    exported = fewshift.export(
        arguments.get("support"),
        out,
        project=arguments.get("project"),
        small="small" in arguments,
        unlabelled=photo_paths(arguments, "unlabelled"),
        context=context,
        **api_options(arguments),
    )
    lines = [
        f"Wrote {out} with {len(exported.labels)} labels ({exported.megabytes:,.0f} MB).",
        exported.summary,
        f"Sort a folder with {exported.sorter}, or run it with {exported.reader}.",
        f"Its classes, accuracy and weak spots are in {exported.report}.",
    ]
    scores = {"accuracy": exported.measured, "estimated": exported.estimated}
    record = asdict(exported) | {name: score and score.value for name, score in scores.items()}
    return Output(record | {"path": str(out)}, "\n".join(filter(None, lines)))


@command
def _reproduce(arguments: Arguments, context: JobContext) -> Output:
    result = fewshift.reproduce(
        arguments["name"],
        noted_data(arguments, context),
        out=arguments.get("out"),
        context=context,
        **api_options(arguments),
    )
    text = f"{result.table.plain()}\nWritten to {result.folder}"
    return Output(result.record | {"folder": str(result.folder)}, text)


@command
def _download(arguments: Arguments, context: JobContext) -> Output:
    path = str(fewshift.download_dataset(arguments["name"], context))
    return Output({"path": path}, path)


@command
def _cache(arguments: Arguments, context: JobContext) -> Output:
    if "limit" in arguments:
        fewshift.set_cache_limit(arguments["limit"])
    usage = fewshift.clear_cache() if "clear" in arguments else fewshift.cache_usage()
    lines = [f"{usage.folder}: {size_text(usage.total_bytes)} of {usage.limit_gb:g} GB"]
    lines += [f"{size_text(size):>10}  {kind}" for kind, size in usage.bytes_by_kind.items()]
    if usage.kept_bytes:
        lines += [f"{size_text(usage.kept_bytes)} is in use, or from an archive that is gone."]
    record = asdict(usage) | {"folder": str(usage.folder), "total_bytes": usage.total_bytes}
    return Output(record, "\n".join(lines))
