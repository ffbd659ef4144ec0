"""Each command: call the API, then describe the result both as data and as text."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import fewshift
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage.atomic import staged
from fewshift.studies import STUDIES

if TYPE_CHECKING:
    from fewshift.api import Options
    from fewshift.data.dataset import Dataset, Skipped

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Output:
    record: dict[str, Any]
    text: str


COMMANDS: dict[str, Callable[[Arguments, JobContext], Output]] = {}


def _command(run: Callable[[Arguments, JobContext], Output]) -> None:
    COMMANDS[run.__name__.removeprefix("_")] = run


@_command
def _list(arguments: Arguments, context: JobContext) -> Output:
    runs = fewshift.list_runs()
    methods, backbones = fewshift.method_names(), fewshift.backbone_names()
    lines = [f"Methods: {', '.join(methods)}", f"Backbones: {', '.join(backbones)}"]
    lines += [f"Studies: {', '.join(STUDIES)}"]
    lines += [f"Run: {run.name} ({run.path})" for run in runs]
    saved = [{"name": run.name, "method": run.method, "path": str(run.path)} for run in runs]
    return Output(
        {"methods": methods, "backbones": backbones, "studies": list(STUDIES), "runs": saved},
        "\n".join(lines),
    )


@_command
def _inspect(arguments: Arguments, context: JobContext) -> Output:
    from fewshift.data.dataset import SPLITS
    from fewshift.data.names import listing

    dataset = _load(arguments, context)
    splits = {split: dataset.classes_in(split) for split in SPLITS if dataset.classes_in(split)}
    record = {
        "images": len(dataset),
        "classes": dataset.classes,
        "attributes": dataset.attributes,
        "skipped": [*map(asdict, dataset.skipped)],
        "layout": dataset.layout,
        "splits": splits,
        "counts": dataset.class_counts(),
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
        *_skipped_lines(dataset.skipped),
    ]
    return Output(record, "\n".join(lines))


@_command
def _embed(arguments: Arguments, context: JobContext) -> Output:
    import numpy as np

    out = _output_file(arguments, ".npy")
    embedding = fewshift.embed(arguments["paths"], context=context, **_options(arguments))
    with staged(out) as draft, draft.open("wb") as file:
        np.save(file, embedding.features)
    rows, width = embedding.features.shape
    lines = [
        f"Wrote {rows:,} rows of {width} features to {out}",
        *_skipped_lines(embedding.skipped),
    ]
    record = {"paths": embedding.paths, "skipped": [*map(asdict, embedding.skipped)]}
    return Output(record, "\n".join(lines))


@_command
def _train(arguments: Arguments, context: JobContext) -> Output:
    dataset, options = _dataset(arguments, context), _options(arguments)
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
        "seconds": run.seconds,
        "classes": run.classes,
        "notes": run.notes,
    }
    score = f"validation {run.validation_metric} {run.validation_score:.1f}"
    return Output(record, f"Saved {path} ({score} at step {run.best_step:,})")


@_command
def _evaluate(arguments: Arguments, context: JobContext) -> Output:
    result = fewshift.evaluate(_dataset(arguments, context), context=context, **_options(arguments))
    lines = [f"{result.title}: {result.episodes.plan.describe()}"]
    lines += [f"{name:>8}  {estimate}" for name, estimate in result.estimates.items()]
    return Output(result.summary(), "\n".join(lines))


@_command
def _predict(arguments: Arguments, context: JobContext) -> Output:
    result = fewshift.predict(
        arguments["support"], arguments["paths"], context=context, **_options(arguments)
    )
    predictions = [
        {
            "path": row.photo.path,
            "label": row.label,
            "confidence": row.confidence,
            "nearest": row.nearest,
            "is_support": row.is_support,
        }
        for row in result.rows
    ]
    lines = [
        f"{row.photo.path}\t{row.label or f'unknown (nearest: {row.nearest})'}\t{row.confidence:.0%}"
        for row in result.rows
    ]
    record = {
        "predictions": predictions,
        "labels": result.classes,
        "skipped": [*map(asdict, result.skipped)],
    }
    return Output(record, "\n".join(lines + _skipped_lines(result.skipped)))


@_command
def _reproduce(arguments: Arguments, context: JobContext) -> Output:
    result = fewshift.reproduce(
        arguments["name"],
        _dataset(arguments, context),
        out=arguments.get("out"),
        context=context,
        **_options(arguments),
    )
    text = f"{result.table.plain()}\nWritten to {result.folder}"
    return Output(result.record | {"folder": str(result.folder)}, text)


@_command
def _download(arguments: Arguments, context: JobContext) -> Output:
    path = str(fewshift.download_dataset(arguments["name"], context))
    return Output({"path": path}, path)


def _load(arguments: Arguments, context: JobContext) -> "Dataset":
    if arguments["data"] == "demo" and not Path("demo").exists():
        return fewshift.demo_dataset(context)
    return fewshift.load_dataset(
        arguments["data"], context, columns=dict(arguments.get("columns", ()))
    )


def _dataset(arguments: Arguments, context: JobContext) -> "Dataset":
    dataset = _load(arguments, context)
    for remark in dataset.remarks():
        context.note(remark)
    return dataset


def _options(arguments: Arguments) -> "Options":
    from fewshift.api import Options

    options = {name: arguments[name] for name in Options.__annotations__ if name in arguments}
    for pairs in options.keys() & {"settings", "substitutes"}:
        options[pairs] = dict(options[pairs])
    return cast("Options", options)


def _output_file(arguments: Arguments, suffix: str) -> Path:
    """Insisting on the suffix keeps a slip on the command line from overwriting a photo."""
    out = Path(arguments["out"])
    if out.suffix.lower() != suffix or out.is_dir():
        raise FewshiftError(f"--out must name a {suffix} file, not {out}.")
    return out


def _skipped_lines(skipped: "tuple[Skipped, ...]") -> list[str]:
    return [f"Skipped {item.path}: {item.reason}" for item in skipped]
