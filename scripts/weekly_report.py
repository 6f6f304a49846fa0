"""Preferences that fall out of a window, and the same ones kept across threads. Takes --model NAME."""

import sys

from earmark.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", "weekly-report", *sys.argv[1:]]))
