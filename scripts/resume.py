"""One chat process saves a thread, and another picks it up. Takes --model NAME."""

import sys

from earmark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", "resume", *sys.argv[1:]]))
