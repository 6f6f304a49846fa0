"""What each kind of memory keeps after fifty turns, and what it costs. Takes --model NAME."""

import sys

from earmark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", "long-chat", *sys.argv[1:]]))
