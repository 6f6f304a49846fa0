"""An agent with file and shell tools in a temporary folder. It is killed half way, and then resumes.

Set OPENAI_API_KEY and EARMARK_MODEL, then run: python examples/coding_agent.py
Shell commands run with your own rights, so each one waits for your approval.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from langchain_openai import ChatOpenAI
from langgraph.types import Command, interrupt

from earmark import Memory, build_graph

JOB = "Write primes.py, which prints the primes below 30, and a README.md for it. Then run it and report its output."
CONFIG = {"configurable": {"thread_id": "primes", "user_id": "ana"}}
SIGKILL = 9


def tools_for(project: Path) -> list[Callable[..., str]]:
    def inside(name: str) -> Path:
        path = (project / name).resolve()
        if not path.is_relative_to(project.resolve()):
            raise ValueError(f"{name} is outside the project")
        return path

    def read_file(name: str) -> str:
        """Read a file of the project."""
        return inside(name).read_text(encoding="utf-8")

    def write_file(name: str, text: str) -> str:
        """Create or replace a file of the project."""
        inside(name).parent.mkdir(parents=True, exist_ok=True)
        inside(name).write_text(text, encoding="utf-8")
        return f"Wrote {name}."

    def shell(command: str) -> str:
        """Run a shell command in the project's folder."""
        if not interrupt(f"Run {command!r}?"):
            return "The user declined this command."
        done = subprocess.run(
            command, shell=True, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
        return f"Exit code {done.returncode}\n{done.stdout}{done.stderr}"

    return [read_file, write_file, shell]


def work(folder: Path, given: dict | Command | None, *, die: bool = False) -> None:
    """With None as its input, the graph goes on from where it stopped. No finished tool call runs again."""
    model = ChatOpenAI(model=os.environ["EARMARK_MODEL"])
    with Memory.open(folder / "memory.db") as memory:
        agent = build_graph(model, memory, tools=tools_for(folder / "project"), instructions="You write software.")
        while True:
            for update in agent.stream(given, CONFIG, stream_mode="updates"):
                if "tools" in update:
                    print(update["tools"]["messages"][-1].text, flush=True)
                    if die:
                        os.kill(os.getpid(), SIGKILL)
            state = agent.get_state(CONFIG)
            if not state.interrupts:
                break
            answers = {each.id: input(f"{each.value} [y/N] ").strip().lower() == "y" for each in state.interrupts}
            given = Command(resume=answers)
        print(state.values["messages"][-1].text)
        if ending := state.values["receipt"]["ending"]:
            sys.exit(f"The job did not finish: it was {ending}.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "project").mkdir()
        first = subprocess.run([sys.executable, __file__, folder])
        print(f"The first process ended with code {first.returncode}. Resuming.")
        work(Path(folder), None)


if __name__ == "__main__":
    if sys.argv[1:]:  # The first process, which is killed after its first tool result.
        work(Path(sys.argv[1]), {"messages": [("user", JOB)]}, die=True)
    else:
        main()
