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


def test_links_lead_to_files():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
