import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

import plyward

STORED = Path(__file__).parents[2] / "stored" / "comparison_1.jsonl"
LABELS = {
    '"vi"': '=1+1 <script>alert("x")</script>',
    '"random"': "$\\frac{ & é 迷路",
    '"sarsa:alpha=0.5"': "_</svg><img src=x>",
    '"cliff_walking"': "@</h2><b>",
    '"Stored"': "</title><i>",
}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [link for name, link in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append((self.lasttag, data))


@pytest.fixture
def result(tmp_path):
    text = STORED.read_text()
    for old, new in LABELS.items():
        text = re.sub(f"{old}(?!:)", lambda _, new=new: json.dumps(new), text)
    (tmp_path / "r.jsonl").write_text(text)
    return plyward.load_comparison(tmp_path / "r.jsonl")


def test_a_report_stands_alone_and_labels_stay_text_in_its_tables_and_plots(result, tmp_path):
    result.report(tmp_path / "r.html")
    page = Page(text := (tmp_path / "r.html").read_text("utf-8"))
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "b", "i"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    for label in list(LABELS.values())[:3]:
        assert {("td", label), ("text", label)} <= set(page.texts)
    for fact in "AMD EPYC", "0.1.0", "<dd>7.</dd>":
        assert fact in text
    assert not Page(result._repr_html_()).tags & {"script", "img", "b", "i"}


def test_csv_marks_formulas_as_text_and_leaves_negative_numbers_alone(result, tmp_path):
    result.to_csv(tmp_path / "r.csv")
    with open(tmp_path / "r.csv", encoding="utf-8", newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["algorithm"], first["problem"]) == ("'" + LABELS['"vi"'], "'@</h2><b>")
    assert first["value"] == "-13.0"


def test_pandas_and_json_hold_the_same_rows(result, tmp_path):
    frame = result.to_pandas()
    result.to_json(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["rows"] == result.rows
    assert frame.shape == (len(result.rows), len(result.rows[0]))
    assert frame.groupby("algorithm")["value"].min()[LABELS['"vi"']] == -13
