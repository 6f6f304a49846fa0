"""What each subcommand does. Their flags are in cli/arguments.py."""
