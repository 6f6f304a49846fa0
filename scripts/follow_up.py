"""A two-word question that makes sense only with what came before. Takes --model NAME."""

import sys

from earmark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", "follow-up", *sys.argv[1:]]))
