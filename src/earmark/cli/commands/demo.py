"""`earmark demo`."""

import argparse

from earmark.errors import UsageError
from earmark.scenarios import NAMES, runner


def demo(args: argparse.Namespace) -> int:
    if args.name not in (None, *NAMES):
        raise UsageError(f"there is no scenario {args.name!r}: choose one of {', '.join(NAMES)}")
    return runner.run(NAMES if args.name is None else [args.name], args.model)
