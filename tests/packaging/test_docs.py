"""The examples in the README and docs run, their links lead somewhere, and the reference follows the source."""

import re
import runpy
from pathlib import Path

import pytest

from earmark.graph import studio
from earmark.stores import places

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, model_server, monkeypatch):
    monkeypatch.setattr(studio, "_server", studio._Server())  # An example leaves the server's memory open.
    namespace = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_reference_follows_the_source():
    pytest.importorskip("mcp")
    for path, text in runpy.run_path(str(ROOT / "scripts/make/reference.py"))["pages"]().items():
        assert path.read_text() == text, "run: python scripts/make/reference.py"


def test_every_table_is_described():
    page = (ROOT / "docs/operating.md").read_text()
    assert [
        name for name in (*(each.table for each in places.PLACES), *places.SETTINGS) if f"`{name}`" not in page
    ] == []


def test_the_code_names_only_pages_that_exist():
    files = [
        each for folder in ("src", "graph", "nodes", "stores", "scripts") for each in (ROOT / folder).rglob("*.py")
    ]
    text = "".join(each.read_text() for each in (*files, ROOT / "scripts/run", ROOT / ".env.example"))
    named = set(re.findall(r"\bdocs/[\w-]+\.md", text))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
