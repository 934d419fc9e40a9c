"""A comparison as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterator
from html import escape
from importlib.util import find_spec

from plyward.comparisons.layout import Section, Table, duration, sections, status
from plyward.comparisons.result import Comparison
from plyward.comparisons.tables import column
from plyward.text import one_line

_MOST_DRAWN = 20
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
  max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.7rem; margin-bottom: .2rem; }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .2rem; padding-top: 1rem; border-top: 1px solid #d8dde6; }
p, figcaption, dd { color: #4d5768; margin: .3rem 0; }
nav a { color: #1f5fa8; margin-right: 1.2rem; }
.scroll { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums; }
caption { text-align: left; font-weight: 600; padding-bottom: .3rem; white-space: nowrap; }
th, td { padding: .3rem .55rem; text-align: right; white-space: nowrap; vertical-align: top; }
th { border-bottom: 2px solid #1c2330; }
tbody tr:nth-child(even) { background: #f3f5f9; }
.words { text-align: left; white-space: normal; overflow-wrap: break-word; max-width: 36rem; }
td span { white-space: nowrap; color: #667085; font-size: .9em; }
td:has(span) { white-space: normal; overflow-wrap: normal; }
.figures { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; }
figure { margin: .5rem 0; flex: 0 1 auto; min-width: 0; }
figure svg { max-width: 100%; height: auto; }
figcaption { font-size: .88rem; width: 0; min-width: 100%; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1rem; }
dt { font-weight: 600; margin: .3rem 0; }
@media print { figure, tr { break-inside: avoid; } nav { display: none; } }
"""
_TERMS = {
    "Value": "The expected return, from the start, of the policy that an algorithm gave.",
    "Regret": "The best value less that one. In a game: what a bot's moves gave up, in all.",
    "Own error": "How far the algorithm's own figure for the start is from the true one.",
    "Intervals": "95%, by the bootstrap: over seeds, or over pairs of games.",
    "Elo": "Above the mean of the round robin, by the Bradley-Terry model.",
    "Time": "Without compilation, and without scoring.",
}


def page(result: Comparison) -> str:
    """The whole report."""
    title, shown = _text(result.plan.title or "Comparison"), list(sections(result))
    links = [f'<a href="#part-{n}">{_text(each.title)}</a>' for n, each in enumerate(shown)]
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style></head>',
        f"<body><h1>{title}</h1><p>{_text(status(result))}</p>",
        f'<nav>{" ".join(links)} <a href="#method">Method</a></nav>',
    ]
    drawing = find_spec("matplotlib") is not None
    if not drawing:
        parts.append("<p>There are no plots, since matplotlib is not installed.</p>")
    for number, section in enumerate(shown):
        pictures = _figures(result, section) if drawing and number < _MOST_DRAWN else ()
        parts += [
            f'<h2 id="part-{number}">{_text(section.title)}</h2><p>{_text(section.lead)}</p>',
            f'<div class="figures">{"".join(pictures)}</div>',
            *map(_table, section.tables),
        ]
    return "\n".join([*parts, *_method(result), "</body></html>\n"])


def in_notebook(result: Comparison) -> str:
    """The tables alone. These classes keep a notebook from typesetting a label's dollar signs."""
    parts = [f"<p>{_text(status(result))}</p>"]
    for section in sections(result):
        parts.append(f"<h4>{_text(section.title)}</h4><p>{_text(section.lead)}</p>")
        parts += map(_table, section.tables)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _text(text: str) -> str:
    return escape(one_line(text))


def _figures(result: Comparison, section: Section) -> Iterator[str]:
    from plyward.comparisons.figures import figures

    facts = next((each for each in result.problems if each["problem"] == section.title), {})
    for caption, svg in figures(section.rows, facts, result.plan.rules.unit):
        yield f"<figure>{svg}<figcaption>{_text(caption)}</figcaption></figure>"


def _table(table: Table) -> str:
    def cell(tag: str, at: int, text: str) -> str:
        if at in table.words:
            return f'<{tag} class="words">{_text(text)}</{tag}>'
        figure, bracket, interval = _text(text).partition(" (")
        return f"<{tag}>{figure}{bracket and f' <span>({interval}</span>'}</{tag}>"

    def row(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(cell(tag, at, text) for at, text in enumerate(cells))}</tr>"

    caption = table.caption and f"<caption>{_text(table.caption)}</caption>"
    body = "\n".join(row("td", cells) for cells in table.rows)
    return (
        f'<div class="scroll"><table>{caption}<thead>{row("th", table.header)}</thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _method(result: Comparison) -> Iterator[str]:
    plan, seeds = result.plan, result.plan.seeds
    listed = ", ".join(map(str, seeds))
    if len(seeds) > 3 and seeds == list(range(seeds[0], seeds[0] + len(seeds))):
        listed = f"{seeds[0]} to {seeds[-1]}"
    given = [f"{k} = {v}" for k, v in plan.rules._asdict().items() if v is not None and k != "unit"]
    terms = _TERMS | {
        "Compilation": f"{duration(sum(column(result._rows, 'compile_seconds')))} in all.",
        "Seeds": f"{listed}.",
        **({"Settings": ", ".join(given)} if given else {}),
    }
    entries = "".join(f"<dt>{name}</dt><dd>{_text(text)}</dd>" for name, text in terms.items())
    yield f'<h2 id="method">Method</h2><dl>{entries}</dl>'
    if result.machines:
        header = list(result.machines[0])
        rows = [[each.get(name, "") for name in header] for each in result.machines]
        yield _table(Table("Hardware and versions", header, rows, tuple(range(len(header)))))
