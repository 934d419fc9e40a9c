"""The manual's Python blocks run, and its links lead somewhere."""

import re

import pytest
from support_models import ROOT, run_script

from planning.compiler import cache

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs_without_warnings(page, tmp_path):
    script = "\n".join([*blocks(page), "print('the end')"])
    assert run_script(tmp_path, script, cache=cache.folder()).endswith("the end")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {
        "",
        *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings),
    }


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w.]+\.md)", PAGES[0].read_text(encoding="utf-8"))
    assert set(listed) == {page.name for page in PAGES[1:]}


def test_links_lead_to_files_and_headings():
    links = [
        (page.name, page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link[1].exists()] == []
    assert [link for link in links if link[2] and link[2] not in anchors(link[1])] == []
