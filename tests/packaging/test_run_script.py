"""scripts/run, with the real pip and uv, on a toy project whose packages are in a folder."""

import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "scripts/run"
PROVIDERS = "src/earmark/models/chat/providers.py"
PYPROJECT = """
build-system = {requires = [], build-backend = "backend", backend-path = ["."]}
dependency-groups = {dev = ["checker"]}
[project]
name = "toy"
version = "1"
dependencies = ["core"]
optional-dependencies = {semantic = ["unbuilt"], local = ["engine"], anthropic = ["client"]}
"""
REQUIRES = """Requires-Dist: core
Requires-Dist: unbuilt; extra == "semantic"
Requires-Dist: engine; extra == "local"
Requires-Dist: client; extra == "anthropic"
"""
BACKEND = """
import pathlib, shutil

def build_editable(folder, config_settings=None, metadata_directory=None):
    return pathlib.Path(shutil.copy("toy-1-py3-none-any.whl", folder)).name
"""
# The toy uv starts the real one. On request, it then leaves a package half written and is killed, with the script.
UV = """
import os, pathlib, subprocess, sys
def main():
    status = subprocess.call([os.environ["REAL_UV"], *sys.argv[1:]])
    if os.environ.get("CUT_SHORT") and sys.argv[1] == "pip" and "--dry-run" not in sys.argv:
        next(pathlib.Path(sys.prefix).rglob("engine.py")).unlink()
        os.kill(os.getppid(), 9)
    sys.exit(status)
"""
TOY = """
import importlib.metadata, os, core
def main():
    packages = {each.name + each.version for each in importlib.metadata.distributions() if len(each.version) == 1}
    if "engine1" in packages:
        import engine
    print(input(), os.getcwd(), *sorted(packages))
"""


def wheel(folder, name, version=1, tag="py3-none-any", code="", commands=(), requires=""):
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\n" + "".join(f"{each} = {name}:main\n" for each in commands),
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        archive.writestr(f"{name}.py", code)
        for file, text in files.items():
            archive.writestr(f"{name}-{version}.dist-info/{file}", text)


def test_it_installs_what_each_command_needs_from_where_pip_looks_and_survives_a_kill(tmp_path):
    project, packages = tmp_path / "a project", tmp_path / "packages"
    packages.mkdir()
    for name in ("scripts/run", PROVIDERS):
        (project / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, project / name)
    (project / "backend.py").write_text(BACKEND)
    (project / "pyproject.toml").write_text(PYPROJECT)
    (project / "requirements.lock").write_text("checker==1\nclient==1\ncore==1\nengine==1\nunbuilt==1\nuv==10\n")
    wheel(project, "toy", code=TOY, commands=["earmark", "pytest"], requires=REQUIRES)
    for name, version in [("checker", 1), ("client", 1), ("core", 1), ("core", 2), ("engine", 1)]:
        wheel(packages, name, version)
    wheel(packages, "unbuilt", tag="cp27-cp27m-win32")
    wheel(packages, "uv", 10, code=UV, commands=["uv"])
    (tmp_path / "pip.conf").write_text(f"[global]\nno-index = true\n[install]\nfind-links = {packages}\n")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHONPATH"))}
    env |= {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "REAL_UV": pytest.importorskip("uv").find_uv_bin()}

    def call(*command, **settings):
        options = {"input": "hi\n", "cwd": tmp_path, "env": env | settings, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, project / "scripts/run", *command], **options)

    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: call("earmark", "chat", ANTHROPIC_API_KEY="dummy"), range(2)))
    assert [each.stdout for each in both] == [f"hi {tmp_path} client1 core1 toy1\n"] * 2, both
    assert sum("installing" in each.stderr for each in both) == 1
    assert "without 'semantic'" in both[0].stderr

    unreachable = call("earmark", "chat", PIP_FIND_LINKS=str(project))
    assert (unreachable.returncode, unreachable.stdout) == (1, "") and "set-up failed" in unreachable.stderr
    assert call("earmark", "demo").stderr == ""

    assert call("earmark", "chat", CUT_SHORT="1").returncode == -9
    assert call("pytest").stdout == f"hi {project} checker1 client1 core1 engine1 toy1\n"
    again = call("nope").stderr
    assert "there is no command 'nope'" in again and "installing" not in again
    assert os.access(SCRIPT, os.X_OK)


@pytest.mark.parametrize(
    ("command", "env_file", "extras"),
    [
        ("earmark chat --help", "", ""),
        ("earmark demo", "# EARMARK_DB=postgresql://db/earmark\nANTHROPIC_API_KEY=dummy", ""),
        ("python resume.py --model=local", "", "local"),
        ("earmark chat --mcp servers.json", "OPENAI_API_KEY=  # none yet", "semantic local mcp"),
        ("earmark chat", "OPENAI_API_KEY=dummy", "semantic"),
        ("earmark chat", "\ufeffexport GEMINI_API_KEY = 'dummy'\r\n", "semantic gemini"),
        ("earmark chat", "OLLAMA_HOST=box\nEARMARK_LEARNER=anthropic:claude", "semantic ollama anthropic"),
        ("earmark chat", "ANTHROPIC_API_KEY=dummy\nEARMARK_MODEL=mine.gguf", "semantic local"),
        ("earmark chat --model ollama:qwen3:8b", "ANTHROPIC_API_KEY=dummy", "semantic ollama"),
        ("earmark memory --consolidate", "", "semantic"),
        ("earmark memory --consolidate", "ANTHROPIC_API_KEY=dummy", "semantic anthropic"),
        ("earmark threads --db postgres://db/earmark", "", "semantic postgres"),
        ("earmark ui", "EARMARK_DB=postgresql://db/earmark", "semantic web postgres"),
        ("earmark serve", "OPENAI_API_KEY=dummy", "semantic serve mcp"),
        ("earmark keys add", "", "serve"),
        ("langgraph dev", "", "studio semantic local"),
    ],
)
def test_the_extras_that_a_command_needs(tmp_path, monkeypatch, command, env_file, extras):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(env_file, encoding="utf-8")
    name, *arguments = (str(SCRIPT.with_name(each)) if each.endswith(".py") else each for each in command.split())
    declared = {"semantic", "local", "anthropic", "gemini", "ollama", "studio", "postgres", "web", "mcp", "serve"}
    needed = runpy.run_path(str(SCRIPT))["needed"]
    assert needed(name, arguments, declared) == {"base", *extras.split()}
    assert needed(name, arguments, set()) == {"base"}
