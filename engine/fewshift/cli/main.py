"""Running one command, and turning its outcome into output and an exit status."""

import json
import sys
from argparse import Namespace

from fewshift.cli import commands, explorer  # noqa: F401 (they register themselves)
from fewshift.cli.plumbing import COMMANDS
from fewshift.cli.terminal import terminal_context
from fewshift.errors import Cancelled, FewshiftError, explaining
from fewshift.storage.log import log_error, log_file


def run_command(arguments: Namespace) -> int:
    try:
        with explaining(), terminal_context() as context:
            output = COMMANDS[arguments.command](vars(arguments), context)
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
    if "json" in arguments:
        print(json.dumps(output.record))
    else:
        encoding = sys.stdout.encoding
        print(output.text.encode(encoding, "backslashreplace").decode(encoding))
    return 0
