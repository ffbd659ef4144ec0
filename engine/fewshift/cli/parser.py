"""The commands and their flags. Imports nothing heavy, so that help is instant."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable

from fewshift.features.backbones import BACKBONES
from fewshift.methods import shipped_methods
from fewshift.studies import STUDIES

Flags = Callable[[ArgumentParser], object]


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="fewshift",
        description="Classify images from a few examples, and see where attribute shift breaks "
        "it. With no command, opens the window.",
    )
    _plugins(parser, "first_plugins")  # A command's own would overwrite these under one name.
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, does: str, *groups: Flags) -> ArgumentParser:
        # A flag that is left out stays out of the namespace, so the engine's default applies.
        added = commands.add_parser(name, help=does, description=does, argument_default=SUPPRESS)
        for group in groups:
            group(added)
        _plugins(added, "plugins")
        if name != "open":
            added.add_argument("--json", action="store_true", help="print one JSON object")
        return added

    command("open", "open the window on a project, data set or run").add_argument(
        "path", metavar="PATH"
    )
    command("list", "name the methods, backbones and saved runs")
    command("inspect", "read a data set and report on it", _data)
    embed = command("embed", "write one pooled feature row per image", _paths, _compute, _run)
    embed.add_argument("--out", required=True, metavar="X.npy")
    search = command("search", "rank photos by words, or by a similar photo", _compute, _run)
    search.add_argument(
        "paths", nargs="+", metavar="PATH", help="the WORDS in quotes, then images or folders"
    )
    search.add_argument("--like", metavar="PHOTO", help="find the like of this, and give no words")
    search.usage = "%(prog)s (WORDS | --like PHOTO) PATH... [options]"
    train = command("train", "train a method and write a run", _data, _method, _recipe, _episodes)
    train.add_argument("--out", metavar="RUN", help="a new folder (default: the run library)")
    train.add_argument(
        "--estimate", action="store_true", help="only say how long --recipe paper would take"
    )
    command(
        "evaluate",
        "score episodes on the test classes",
        _data,
        _method,
        _run,
        _recipe,
        _episodes,
        _experiment,
        _exports,
    )
    failures = command(
        "failures",
        "break those episodes down by attribute",
        _data,
        _method,
        _run,
        _recipe,
        _episodes,
        _exports,
    )
    failures.add_argument(
        "--groups",
        choices=("words", "clusters", "colour"),
        help="use model-labelled groups as attributes: named, unnamed, or by dominant colour",
    )
    failures.add_argument("--attribute", metavar="KIND", help="of those found, such as pose")
    failures.add_argument("--values", help='sort by your own words: "in flight, perched"')
    command(
        "probe",
        "measure how well a model separates class from attribute",
        _data,
        _method,
        _run,
        _recipe,
        _episodes,
    )
    command(
        "compare",
        "score several models on identical episodes",
        _data,
        _entries,
        _recipe,
        _episodes,
        _experiment,
        _exports,
    )
    predict = command("predict", "classify images from a few examples", _support, _method, _run)
    predict.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="an image, or a folder of them (default: the project's photos to sort)",
    )
    command(
        "check",
        "say what breaks that classifier and what its examples lack",
        _support,
        _method,
        _run,
    ).add_argument("--save", action="append", metavar="X.html", help="a report with the photos")
    export = command("export", "write that classifier as one ONNX file", _support, _method, _run)
    export.add_argument("--out", required=True, metavar="X.onnx")
    export.add_argument(
        "--small", action="store_true", help="a compact, faster model, taught by the classifier"
    )
    command(
        "reproduce",
        "rebuild a table or figure of a paper",
        _study,
        _data,
        _method_settings,
        _recipe,
        _episodes,
    ).add_argument("--out", metavar="DIR", help="where to write the table, plot and record")
    cache = command("cache", "show what the cache holds, set its limit, or clear it")
    cache.add_argument("--limit", type=float, metavar="GB", help="the size to keep it under")
    cache.add_argument("--clear", action="store_true", help="remove all that is not in use")
    command("download", "fetch a public data set").add_argument(
        "name", metavar="NAME", help="such as grocery"
    )
    return parser


def plugin_files(arguments: Namespace) -> list[str]:
    return [*(arguments.first_plugins or ()), *getattr(arguments, "plugins", ())]


def _plugins(parser: ArgumentParser, destination: str) -> None:
    parser.add_argument(
        "--plugin",
        dest=destination,
        action="append",
        metavar="FILE.py",
        help="first load the methods and backbones that this file registers; may be repeated",
    )


def _study(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", choices=STUDIES, help=", ".join(STUDIES))


def _data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder, manifest or archive, or: demo")
    _pairs(parser, "--column", "columns", "ROLE=HEADER", "which manifest column has a role")


def _paths(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="an image, or a folder of them")


def _support(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--support", metavar="DIR", help="one folder per class")
    source.add_argument("--project", help="a saved project: its folder or its .fewshift file")
    parser.add_argument(
        "--unlabelled",
        action="append",
        metavar="PATH",
        help="photos or a folder to learn from too; may be repeated, and may be those classified",
    )
    parser.add_argument(
        "--robust-to",
        action="append",
        metavar="CHANGE",
        help="teach it a change that check names, such as darker; may be repeated",
    )
    parser.add_argument(
        "--strictness", type=float, help="0 calls no photo unknown and 1 nearly all (default 0.5)"
    )


def _compute(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--backbone", help=f"{', '.join(BACKBONES)}, a timm model, or [NETWORK:]CHECKPOINT"
    )
    parser.add_argument("--device", help="auto (the default), cpu, cuda, cuda:N or mps")
    parser.add_argument(
        "--precision",
        choices=("auto", "float", "fp32", "int8"),
        help="of the backbone; auto is float, or int8 for the method auto on siglip2 on a CPU",
    )
    parser.add_argument("--seed", type=int, help="decides splits, training and episodes")


def _method(parser: ArgumentParser) -> None:
    parser.add_argument("--method", help=", ".join(shipped_methods()))
    _method_settings(parser)


def _method_settings(parser: ArgumentParser) -> None:
    _compute(parser)
    _pairs(parser, "--set", "settings", "NAME=VALUE", "a method's or a recipe's parameter")
    parser.add_argument(
        "--words",
        action="append",
        metavar="FILE",
        help="word2vec, GloVe or fastText vectors; give two to concatenate them",
    )
    _pairs(parser, "--word", "substitutes", "NAME=WORD", "look up WORD in place of NAME")


def _run(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="RUN", help="a run folder that train wrote")


def _entries(parser: ArgumentParser) -> None:
    def method(text: str) -> dict[str, object]:
        head, *pairs = re.split(r",(?=\w+=)", text)
        names = dict(zip(("method", "backbone"), head.split(":", 1), strict=False))
        return {**names, "settings": dict(pair.split("=", 1) for pair in pairs)}

    for flag, read, form, meaning in (
        (
            "--method",
            method,
            "METHOD[:BACKBONE][,NAME=VALUE]",
            "repeat it; the first is the baseline",
        ),
        ("--model", lambda text: {"model": text}, "RUN", "a run to compare; may be repeated"),
    ):
        parser.add_argument(
            flag, dest="entries", action="append", type=read, metavar=form, help=meaning
        )
    _method_settings(parser)


def _experiment(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("experiment")
    group.add_argument(
        "--seeds", type=int, metavar="N", help="repeat splits, training and episodes for N seeds"
    )
    group.add_argument("--train-on", metavar="DATA", help="train on this, and score the other")
    group.add_argument(
        "--by-shots", type=int, nargs="+", metavar="K", help="also score with each number of shots"
    )
    group.add_argument(
        "--plot",
        action="append",
        metavar="FILE",
        help="the scores with error bars, or with --by-shots against shots (.pdf, .svg, .png)",
    )


def _exports(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--save",
        action="append",
        metavar="FILE",
        help="the table (.csv, .md, .tex), heatmap (.pdf, .svg, .png) or whole report (.html)",
    )


def _recipe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--recipe",
        choices=("quick", "paper"),
        help="quick (the default): a head on frozen features; paper: as published, from pixels",
    )
    parser.add_argument(
        "--features",
        metavar="X.npy",
        help="in place of a backbone: one row for each photo, in the manifest's order",
    )


def _episodes(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("episodes", "Values left out are fitted to the data.")
    group.add_argument("--protocol", choices=("shift", "standard"))
    group.add_argument("--ways", type=int, help="classes per episode")
    group.add_argument("--all-classes", action="store_true", help="every class in every episode")
    group.add_argument("--shots", type=int, help="support photos per class (default 1)")
    group.add_argument(
        "--queries", type=int, help="per class; under shift, this many SSA and as many DSA"
    )
    group.add_argument(
        "--dirichlet",
        type=float,
        metavar="ALPHA",
        help="unequal queries per class, with this concentration; the usual is 2",
    )
    group.add_argument("--episodes", type=int, help="how many to score (default 2000)")
    split = parser.add_argument_group("split", "Parts left out follow the data, or are drawn.")
    split.add_argument("--split-seed", type=int, help="draws those parts (default: --seed)")
    for part, verb in (("train", "train"), ("val", "validate"), ("test", "test")):
        split.add_argument(
            f"--{part}-classes", nargs="+", metavar="CLASS", help=f"the classes to {verb} on"
        )


def _pairs(parser: ArgumentParser, flag: str, destination: str, form: str, meaning: str) -> None:
    def pair(text: str) -> tuple[str, str]:
        # A class name may hold "=", and so may a file path given as a value.
        name, equals, value = text.rpartition("=") if flag == "--word" else text.partition("=")
        if not equals:
            raise ArgumentTypeError(f"write {text!r} as {form}")
        return name.strip(), value.strip()

    parser.add_argument(
        flag, dest=destination, type=pair, action="append", metavar=form, help=meaning
    )
