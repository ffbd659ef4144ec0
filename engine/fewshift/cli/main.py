"""Running one command, and turning its outcome into output and an exit status."""

import errno
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from fewshift.cli import checking, commands, explorer  # noqa: F401 (they register themselves)
from fewshift.cli.parser import plugin_files
from fewshift.cli.plumbing import COMMANDS
from fewshift.cli.terminal import terminal_context
from fewshift.errors import Cancelled, FewshiftError, explaining
from fewshift.plugins import load_installed, load_plugin
from fewshift.storage.log import log_error, log_file


def run_command(arguments: Namespace) -> int:
    if status := _reporting_errors(partial(_load_plugins, arguments)):
        return status
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return _run(arguments)
    from fewshift.runtime import cluster

    cluster.join()
    if cluster.rank():
        return _reporting_errors(cluster.follow)
    status = _run(arguments)
    if not status:
        cluster.dismiss()
    return status


def _load_plugins(arguments: Namespace) -> None:
    for fault in load_installed():
        print(f"fewshift: {fault}", file=sys.stderr)
    for file in dict.fromkeys(plugin_files(arguments)):
        load_plugin(file)


def _run(arguments: Namespace) -> int:
    def work() -> None:
        with terminal_context() as context:
            output = COMMANDS[arguments.command](vars(arguments), context)
        text = json.dumps(output.record) if "json" in arguments else output.text
        _print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))

    return _reporting_errors(work)


def _print(text: str) -> None:
    """A reader such as ``head`` may leave early, which is no fault."""
    try:
        print(text, flush=True)
    except OSError as error:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno not in {errno.EPIPE, errno.EINVAL}:  # The second is how Windows says it.
            raise


def _reporting_errors(work: Callable[[], None]) -> int:
    try:
        with explaining():
            work()
    except FewshiftError as error:
        print(f"fewshift: {error}", file=sys.stderr)
        return 2
    except (Cancelled, KeyboardInterrupt):
        print("fewshift: cancelled. Run the same command to continue.", file=sys.stderr)
        return 130
    except Exception as error:
        log_error(error)
        print(f"fewshift: unexpected {error!r}. Details are in {log_file()}.", file=sys.stderr)
        return 1
    return 0
