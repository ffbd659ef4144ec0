"""``python -m fewshift COMMAND``, which is how torchrun starts it."""

import sys

from fewshift.cli.main import run_command
from fewshift.cli.parser import build_parser
from fewshift.runtime.parallel import share_cores

if __name__ == "__main__":
    share_cores()
    parser = build_parser()
    arguments = parser.parse_args()
    if arguments.command in (None, "open"):
        parser.error("the window opens with `fewshift`, not with `python -m fewshift`")
    sys.exit(run_command(arguments))
