"""A task that outlives a drift of topic. Takes --model NAME."""

import sys

from earmark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", "refund-task", *sys.argv[1:]]))
