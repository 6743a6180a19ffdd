"""Links between the pages, and the code's mentions of them, lead somewhere."""

import re

from tests.support import PACKAGE, ROOT

PAGES = [
    page
    for folder in ("", "docs", "benchmarks", "examples")
    for page in sorted((ROOT / folder).glob("*.md"))
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"]+)', prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert PAGES and broken == []


def test_the_code_names_only_pages_and_benchmarks_that_exist():
    code = [path for folder in (PACKAGE, ROOT / "benchmarks") for path in folder.rglob("*.py")]
    text = "\n".join(path.read_text("utf-8") for path in code + PAGES)
    files = set(re.findall(r"\b(?:docs|benchmarks)/[\w/-]+\.(?:md|py)\b", text))
    assert [name for name in files if not (ROOT / name).exists()] == []
    modules = set(re.findall(r"\bbenchmarks\.([a-z_]+)", text))
    assert modules - {path.stem for path in (ROOT / "benchmarks").iterdir()} == set()
