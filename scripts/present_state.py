"""A list that is ticked off, a total and a move, over several threads. Takes --model NAME."""

import sys

from earmark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", "present-state", *sys.argv[1:]]))
