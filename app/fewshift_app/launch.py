"""The ``fewshift`` command: the window, or a subcommand that never imports Qt."""

import sys
from collections.abc import Sequence

from fewshift.cli.parser import build_parser, plugin_files
from fewshift.runtime.parallel import share_cores


def main(argv: Sequence[str] | None = None) -> int:
    share_cores()
    arguments = build_parser().parse_args(argv)
    if arguments.command not in (None, "open"):
        from fewshift.cli.main import run_command

        return run_command(arguments)
    from fewshift_app.startup import open_window

    return open_window(getattr(arguments, "path", None), plugin_files(arguments))


if __name__ == "__main__":
    sys.exit(main())
