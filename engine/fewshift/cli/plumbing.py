"""What the commands share: their registry, their output, and reading their arguments."""

import glob
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fewshift
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

if TYPE_CHECKING:
    from fewshift.data.dataset import Dataset, Skipped

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Output:
    record: dict[str, Any]
    text: str


COMMANDS: dict[str, Callable[[Arguments, JobContext], Output]] = {}


def command(run: Callable[[Arguments, JobContext], Output]) -> None:
    COMMANDS[run.__name__.removeprefix("_")] = run


def load_data(arguments: Arguments, context: JobContext) -> "Dataset":
    if arguments["data"] == "demo" and not Path("demo").exists():
        return fewshift.demo_dataset(context)
    return fewshift.load_dataset(
        arguments["data"], context, columns=dict(arguments.get("columns", ()))
    )


def noted_data(arguments: Arguments, context: JobContext) -> "Dataset":
    dataset = load_data(arguments, context)
    for remark in dataset.remarks():
        context.note(remark)
    return dataset


def api_options(arguments: Arguments) -> Arguments:
    from fewshift.api.keywords import Options

    names = (*Options.__annotations__, "strictness", "robust_to")
    options = {name: arguments[name] for name in names if name in arguments}
    for pairs in options.keys() & {"settings", "substitutes"}:
        options[pairs] = dict(options[pairs])
    return options


def photo_paths(arguments: Arguments, name: str = "paths") -> list[str]:
    """Windows shells leave ``*`` and ``?`` to the program."""

    def matches(path: str) -> list[str]:
        pattern = path.replace("[", "[[]")
        return [] if Path(path).exists() else sorted(glob.glob(pattern))  # noqa: PTH207

    return [found for path in arguments.get(name, ()) for found in matches(path) or [path]]


def as_given(paths: Iterable[str], dataset: "Dataset", arguments: Arguments) -> list[str]:
    """A data set's paths are absolute. A folder's go back under the name that it was given."""
    given = arguments["data"]
    root, start = (os.path.join(folder, "") for folder in (dataset.source, given))  # noqa: PTH118
    if not Path(given).is_dir():
        return [*paths]
    return [start + path.removeprefix(root) if path.startswith(root) else path for path in paths]


def output_file(arguments: Arguments, suffix: str) -> Path:
    """Insisting on the suffix keeps a slip on the command line from overwriting a photo."""
    out = Path(arguments["out"])
    if out.suffix.lower() != suffix or out.is_dir():
        raise FewshiftError(f"--out must name a {suffix} file, not {out}.")
    return out


def new_files(arguments: Arguments, suffixes: tuple[str, ...], flag: str = "save") -> list[Path]:
    """Those of a flag, checked before the work starts."""
    targets = [Path(name) for name in arguments.get(flag, ())]
    for target in targets:
        if target.suffix.lower() not in suffixes:
            raise FewshiftError(
                f"--{flag} takes a file that ends in {', '.join(suffixes)}: {target}"
            )
        if target.exists():
            raise FewshiftError(f"{target} already exists. Choose a new name, or delete that file.")
    return targets


def skipped_lines(skipped: "tuple[Skipped, ...]") -> list[str]:
    return [f"Skipped {item.path}: {item.reason}" for item in skipped]
