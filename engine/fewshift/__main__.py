"""``python -m fewshift COMMAND``, which is how torchrun starts it."""

import sys

from fewshift.cli.main import run_command
from fewshift.cli.parser import build_parser

if __name__ == "__main__":
    parser = build_parser()
    arguments = parser.parse_args()
    if arguments.command in (None, "open"):
        parser.error("the window opens with `fewshift`, not with `python -m fewshift`")
    sys.exit(run_command(arguments))
