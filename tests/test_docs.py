"""The manual's examples run, its links lead somewhere, and its reference matches the settings."""

import re
import shlex
from pathlib import Path

import pytest

from docs.make_reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (\S+) -->\n+)?```(\w+)\n(.*?)```", re.DOTALL)
FILE_NAME = re.compile(r"# (\S+\.\w+)\n")


def blocks(page):
    """Each block's language and text, and the file that it is, if it names one."""
    for comment, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        named = FILE_NAME.match(text)
        yield language, text, comment or (named and named[1])


def is_example(language, text, file):
    return file or language in ("python", "console")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(is_example(*b) for b in blocks(p))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "example"}
    for language, text, file in blocks(page):
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ slatelab (.*)", text, re.MULTILINE):
                fewer = ["--pages", 20_000] * line.startswith("sample")
                fewer += ["--set", "runs=8"] * (page.name == "tutorial.md" and "vary." in line)
                code, _, err = cli(*shlex.split(line, comments=True), *fewer)
                assert code == 0, err


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_is_that_of_the_settings():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python -m docs.make_reference"
