import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "bench" / "kills.py"


@pytest.mark.parametrize("flags", [[], ["--middleware"]], ids=["graph", "middleware"])
def test_a_process_killed_at_random_moments_loses_no_answered_turn(location, flags):
    done = subprocess.run(
        [sys.executable, SCRIPT, "--kills", "5", "--db", location, *flags], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("5 kills")


def test_a_short_soak_through_a_web_server(location):
    size = ["--workers", "2", "--conversations", "8", "--turns", "8", "--kills", "2", "--trouble", "0.4"]
    size += ["--learner"] if location.endswith(".db") else []
    done = subprocess.run(
        [sys.executable, SCRIPT.with_name("soak.py"), *size, "--db", location], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(f" {name}" in done.stdout for name in ("answered", "disconnects", "kills", "undos", "forgets"))
