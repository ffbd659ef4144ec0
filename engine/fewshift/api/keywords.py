"""The keywords that the API's functions share: which takes which, and what each means."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any, ParamSpec, TypedDict, TypeVar, get_args

from numpy.typing import ArrayLike

from fewshift.data.dataset import Dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError, explaining
from fewshift.features.changes import CHANGES, known_changes
from fewshift.models.runs import Run
from fewshift.models.spec import ModelSpec
from fewshift.words.lookup import Words

if TYPE_CHECKING:
    from torch import nn

P = ParamSpec("P")
T = TypeVar("T")
PathLike = str | Path
PathsLike = PathLike | Iterable[PathLike]


class _Compute(TypedDict, total=False):
    backbone: "PathLike | nn.Module | None"
    device: str
    precision: str


class _Seed(TypedDict, total=False):
    seed: int


class _Method(TypedDict, total=False):
    method: str | None


class _Run(TypedDict, total=False):
    model: PathLike | Run | None


class _Settings(TypedDict, total=False):
    settings: Mapping[str, object]
    words: PathsLike
    substitutes: Mapping[str, str]


class _Recipe(TypedDict, total=False):
    recipe: str


class _Features(TypedDict, total=False):
    features: PathLike | ArrayLike | None


class _Episodes(_Seed, total=False):
    protocol: str | None
    ways: int | None
    all_classes: bool
    shots: int
    queries: int | None
    dirichlet: float
    episodes: int
    split_seed: int | None
    train_classes: Sequence[str]
    val_classes: Sequence[str]
    test_classes: Sequence[str]


class EmbedOptions(_Run, _Compute, _Seed):
    """Of `embed`."""


class ClassifierOptions(_Method, _Run, _Settings, _Compute, _Seed, total=False):
    """Of `predict`, `export` and `check`."""

    robust_to: str | Iterable[str]


class ModelOptions(_Method, _Run, _Settings, _Recipe, _Compute, _Features):
    """Of one of the models in `compare`."""


class SharedOptions(_Settings, _Recipe, _Compute, _Features, _Episodes):
    """Of `reproduce`, which chooses its models in another way."""


class TrainOptions(_Method, SharedOptions):
    """Of `train` and `estimate_training`."""


class _Experiment(TypedDict, total=False):
    seeds: int | None
    train_on: PathLike | Dataset | None
    by_shots: Sequence[int]


class CompareOptions(SharedOptions, _Experiment):
    """Of `compare`."""


class FailureOptions(_Method, _Run, SharedOptions):
    """Of `failures`."""


class Options(FailureOptions, _Experiment):
    """Of `evaluate`. These are all of them, and each matches a flag."""


_DEFAULTS = {"recipe": "quick", "device": "auto", "precision": "auto", **asdict(EpisodeSettings())}
_MEANINGS = {
    "data": ("path or Dataset", "A folder, manifest or archive, or what `load_dataset` gave."),
    "paths": ("path or iterable of paths", "Images, or folders to search at any depth."),
    "support": (
        "path, Dataset or dict",
        "The examples: a folder with one subfolder per class, or paths by class name.",
    ),
    "unlabelled": (
        "path or iterable of paths",
        "Photos or folders for auto to learn from too. They may be those being classified.",
    ),
    "strictness": ("float", "0 calls no photo unknown, and 1 nearly all. The usual is 0.5."),
    "project": (
        "path or Project",
        "A saved project, in place of ``support``. It brings its model, strictness, answers and "
        "unlabelled photos; other keywords override its settings.",
    ),
    "context": ("JobContext", "Hears progress and notes, and can cancel the job."),
    "method": ("str", "One of `method_names()`."),
    "model": ("path or Run", "A trained run, in place of a method and a backbone."),
    "backbone": (
        "str, path or torch.nn.Module",
        "One of `backbone_names()`, a timm model, a checkpoint, or a module to use frozen. Left "
        "out, it is siglip2 for the method auto and otherwise resnet18.",
    ),
    "features": (
        "path or array",
        "In place of a backbone: an .npy file or an array, with one row for each photo in the "
        "manifest's order.",
    ),
    "settings": ("dict", "The method's or the recipe's settings. A wrong name lists them all."),
    "recipe": (
        "{'quick', 'paper'}",
        "Train the method on frozen features, or as published, from pixels.",
    ),
    "words": ("path or paths", "word2vec, GloVe or fastText vectors. Two are concatenated."),
    "substitutes": ("dict", "By class or attribute name, the word to look up in its place."),
    "robust_to": (
        "str or iterable of str",
        f"Changes that auto is taught to bear: {', '.join(CHANGES)}.",
    ),
    "device": ("str", "auto, cpu, cuda, cuda:N or mps."),
    "precision": (
        "{'auto', 'float', 'fp32', 'int8'}",
        "Of the backbone. float is the device's fastest floating point, and so is auto, except "
        "that the method auto takes siglip2 in int8 on a CPU.",
    ),
    "seed": ("int", "Decides splits, training and episodes, where there are any."),
    "split_seed": ("int", "Draws the classes that are set aside. Left out, it is ``seed``."),
    "train_classes": ("list of str", "The classes to train on, in place of the data's own."),
    "val_classes": ("list of str", "The classes that choose the best step."),
    "test_classes": ("list of str", "The classes to score. Nothing learns from them."),
    "protocol": (
        "{'shift', 'standard'}",
        "Under shift, half of the queries differ from their supports in attribute. Left out, it "
        "is shift if the attributes allow that.",
    ),
    "ways": ("int", "Classes per episode. Left out, it is up to 5."),
    "all_classes": ("bool", "Put every scored class in every episode, in place of ``ways``."),
    "shots": ("int", "Supports per class."),
    "queries": (
        "int",
        "Per class; under shift, this many with the supports' attribute and as many without. "
        "Left out, it is 1 under shift and otherwise up to 15.",
    ),
    "dirichlet": (
        "float",
        "Draw each episode's shares of the queries from a Dirichlet distribution with this "
        "concentration. The usual is 2, less is more uneven, and 0 keeps them equal.",
    ),
    "episodes": ("int", "How many episodes to score."),
    "seeds": (
        "int",
        "Repeat the split, the training and the episodes for this many seeds, from ``seed`` up.",
    ),
    "train_on": ("path or Dataset", "Train on this data set, and score ``data``."),
    "by_shots": ("list of int", "Also score each model with these numbers of shots."),
}


def operation(**defaults: object) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Give a function the keywords that its ``**options`` are annotated with, and no others.

    They join its signature, and None means the default. In its docstring, ``$keywords`` becomes
    their entries, and a parameter's ``$name`` that one's.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature = inspect.signature(function)
        *named, options = signature.parameters.values()
        types = get_args(options.annotation)[0].__annotations__
        shared = [
            inspect.Parameter(
                name,
                options.KEYWORD_ONLY,
                default=(_DEFAULTS | defaults).get(name),
                annotation=types[name],
            )
            for name in _MEANINGS
            if name in types
        ]
        chosen: dict[str, Any] = {
            name: value for name, value in defaults.items() if value is not None
        }
        parameters = {parameter.name: parameter for parameter in (*named, *shared)}

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> T:
            require_keywords(keywords, parameters, f"{function.__name__}()")
            given = {k: v for k, v in keywords.items() if v is not None or k not in types}
            with explaining():
                return function(*arguments, **(chosen | with_backbone_named(given)))

        entries = {name: _entry(parameters[name]) for name in parameters.keys() & _MEANINGS.keys()}
        entries["keywords"] = "\n".join(map(_entry, shared))
        call.__doc__ = Template(inspect.getdoc(function) or "").substitute(entries)
        # The docstring gives the types in words, which `help` shows better than their unions.
        plain = [parameter.replace(annotation=parameter.empty) for parameter in parameters.values()]
        vars(call)["__signature__"] = signature.replace(parameters=plain)
        return call

    return decorate


def _entry(parameter: inspect.Parameter) -> str:
    kind, meaning = _MEANINGS[parameter.name]
    if isinstance(parameter.default, str | int | float):
        kind += f", default {parameter.default!r}"
    elif parameter.default is not parameter.empty:
        kind += ", optional"
    return f"{parameter.name} : {kind}\n{textwrap.indent(textwrap.fill(meaning, 84), '    ')}"


def require_keywords(given: Iterable[str], known: Collection[str], taker: str) -> None:
    for name in given:
        if name not in known:
            raise TypeError(f"{taker} takes no keyword {name!r}. It takes: {', '.join(known)}.")


def with_backbone_named(options: Mapping[str, Any]) -> dict[str, Any]:
    """With a path, a module or ``features`` as the text that `choose_backbone` takes."""
    from fewshift.features.backbones.modules import module_backbone  # Both need torch.
    from fewshift.features.given import features_file

    named = dict(options)
    backbone, features = named.get("backbone"), named.pop("features", None)
    if features is not None:
        if backbone not in (None, ""):
            raise FewshiftError("Features stand in for a backbone. Give one of the two.")
        named["backbone"] = features_file(features)
    elif backbone is not None:
        is_text = isinstance(backbone, str | Path)
        named["backbone"] = str(backbone) if is_text else module_backbone(backbone)
    return named


def model_spec(options: Mapping[str, Any]) -> ModelSpec:
    options = with_backbone_named(options)
    model = options.get("model")
    return ModelSpec(
        method=options.get("method") or "",
        run=str(model.path if isinstance(model, Run) else model or ""),
        backbone=options.get("backbone") or "",
        settings=options.get("settings", {}),
        recipe=options.get("recipe", "quick"),
        words=Words(
            tuple(map(str, listed(options.get("words", ())))), options.get("substitutes", {})
        ),
        robust_to=known_changes(options.get("robust_to", ())),
        device=options.get("device", "auto"),
        precision=options.get("precision", "auto"),
    )


def episode_options(options: Mapping[str, Any]) -> dict[str, Any]:
    names = {field.name for field in fields(EpisodeSettings)}
    return {name: value for name, value in options.items() if name in names}


def split_options(options: Mapping[str, Any]) -> tuple[ModelSpec, EpisodeSettings]:
    return model_spec(options), EpisodeSettings(**episode_options(options))


def listed(paths: PathsLike) -> list[PathLike]:
    return [paths] if isinstance(paths, str | Path) else list(paths)
