"""`plyward solve`."""

import contextlib
import csv
import enum
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plyward.cli.output import JsonFlag, format_fields, format_table, format_value, report
from plyward.text import spreadsheet_text

if TYPE_CHECKING:
    from planning import Model, Progress, Solution

_STATES_SHOWN = 30
_UNSEEN_SHOWN = 10
_UNSEEN_LISTED = 10_000
_AMOUNTS = ("value", "gain", "bias", "values", "gains")


def solve(
    problem: Annotated[
        str,
        Argument(
            metavar="FILE|DOMAIN",
            help="A .csv, .npz, .pomdp or .mdp file, a domain such as gambler:goal=50, or "
            "file.py:Class.",
        ),
    ],
    method: Annotated[
        str, Option(help="auto, vi, pi, mpi or lp; for a POMDP, sarsop, pbvi, exact and others.")
    ] = "auto",
    discount: Annotated[float | None, Option(help="Sets or overrides the problem's.")] = None,
    horizon: Annotated[int | None, Option(help="Solve for this many decisions.")] = None,
    criterion: Annotated[str | None, Option(help="discounted, total or average.")] = None,
    tol: Annotated[float | None, Option(help="The most that any value may be wrong by.")] = None,
    seconds: Annotated[float | None, Option(help="Stop after this long, with bounds.")] = None,
    threads: Annotated[int | None, Option(help="By default, as many as pay.")] = None,
    max_states: Annotated[int | None, Option(help="Lifts the limit on reachable states.")] = None,
    unseen_value: Annotated[
        float | None, Option(help="For a log: what a pair that it never tried is worth.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="Save as .npz or .csv; for a POMDP, .npz, .alpha or .policy."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the best policy and its value, with a bound on the error."""
    import planning
    from planning.model import supports

    with contextlib.redirect_stdout(sys.stderr):  # what a user's model prints is not the result
        model = _load(problem, discount, unseen_value)
        hidden, costs = supports(model, "sample_observation"), getattr(model, "costs", 0) is True
        if output is not None:
            _check_output(output, problem, hidden)
        with _bounds_closing(costs) if hidden else contextlib.nullcontext(True) as progress:
            try:
                solution = planning.solve(
                    model,
                    method.lower(),
                    tol=tol,
                    horizon=horizon,
                    criterion=criterion and criterion.lower(),
                    limit=None if seconds is None else planning.Limit(seconds=seconds),
                    threads=threads,
                    progress=progress,
                    max_states=max_states,
                )
            except planning.ModelError as error:
                raise _in_options(error) from None
    if output is not None:
        _save(solution, output, costs)
    fields = _fields(solution, hidden, costs)
    if as_json:
        listed = {} if hidden else _as_printed(_arrays(solution), costs)
        report(fields | listed | _log_fields(model, _UNSEEN_LISTED), as_json)
    else:
        parts = [_summary(fields), "" if hidden else _policy_table(solution, costs)]
        report(fields, as_json, "\n\n".join(filter(None, [*parts, _log_summary(model)])))


def _load(problem: str, discount: float | None, unseen_value: float | None) -> "Model":
    import planning
    from planning.tables.loading import EXTENSIONS, load_csv
    from plyward.models import load_domain, with_discount

    path = Path(problem).expanduser()
    extension = path.suffix.lower()
    if extension in (".csv", ".tsv"):
        return load_csv(path, discount, unseen_value)  # type: ignore[no-any-return]
    if unseen_value is not None:
        raise ValueError("--unseen-value is for a CSV log, which has no probability column")
    is_spec = ":" in problem.removeprefix(path.drive) or extension in ("", ".py")
    if is_spec and extension not in EXTENSIONS:
        model = load_domain(problem)
    else:
        model = planning.load(path, discount if extension in (".pomdp", ".mdp") else None)
    if not isinstance(model, planning.Model):
        raise ValueError(f"{problem} holds a {type(model).__name__}, not a problem to solve")
    return model if discount is None else with_discount(model, discount)


def _in_options(error: Exception) -> Exception:
    """The library's advice, as it would be followed on the command line."""
    text = str(error)
    for keyword, option in (
        ("a discount below 1, a horizon, or criterion='average'",
         "--discount below 1, --horizon, or --criterion average"),
        ("solve planning.tabulate(model, max_states=...)", "pass --max-states"),
        ("solve planning.tabulate(model, max_transitions=...)", "pass --max-states"),
    ):  # fmt: skip
        text = text.replace(keyword, option)
    error.args = (text,)
    return error


@contextlib.contextmanager
def _bounds_closing(costs: bool) -> Iterator[Any]:
    """A progress callback that keeps one line up to date, if standard error is a terminal."""

    def show(progress: "Progress") -> None:
        if {"lower", "upper"} <= progress.details.keys():
            bounds = _as_printed(dict(progress.details), costs)
            lower, upper = bounds["lower"], bounds["upper"]
            line = f"{progress.seconds:.1f} s: {lower:.7g} to {upper:.7g}, gap {upper - lower:.3g}"
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield False
        return
    try:
        yield show
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _as_printed(fields: dict[str, Any], costs: bool) -> dict[str, Any]:
    """The library maximises reward, but a problem that was given in costs is shown in costs."""
    if not costs:
        return fields
    turned = {name: 0.0 - fields[name] for name in _AMOUNTS if fields.get(name) is not None}
    if "lower" in fields:
        turned |= {"lower": 0.0 - fields["upper"], "upper": 0.0 - fields["lower"]}
    return fields | turned


def _fields(solution: Any, hidden: bool, costs: bool) -> dict[str, Any]:
    names = ("value", "lower", "upper", "error_bound", "converged", "gain", "criterion", "horizon")
    names += ("method", "iterations", "stop", "seconds", "compiled")  # type: ignore[assignment]
    fields = _as_printed({name: getattr(solution, name, None) for name in names}, costs)
    table = solution.model
    fields |= {"costs": costs, "discount": table.discount}
    fields |= {"n_states": table.n_states, "n_actions": table.n_actions}
    if hidden:
        fields |= {"n_observations": table.n_observations, "vectors": len(solution.policy)}
        fields["action"] = _label(solution.action())
    return fields


def _arrays(solution: "Solution") -> dict[str, Any]:
    import numpy as np

    return {
        "values": solution.values,
        "gains": solution.gains,
        "policy": np.asarray(solution.policy),
        "states": list(solution.model.state_labels),
        "actions": list(solution.model.action_labels),
    }


def _summary(fields: dict[str, Any]) -> str:
    shown = {
        "cost" if fields["costs"] and name == "value" else name: v for name, v in fields.items()
    }
    del (
        shown["costs"],
        shown["compiled"],
        shown["gain" if fields["gain"] is None else next(iter(shown))],
    )
    shown |= {name: float(f"{shown[name]:.3g}") for name in ("error_bound", "seconds")}
    return format_fields({name.removeprefix("n_"): value for name, value in shown.items()})


def _policy_table(solution: "Solution", costs: bool) -> str:
    """The first stage's policy, in the start states and as many more as fit a screen."""
    import numpy as np

    table = solution.model
    wanted = dict.fromkeys([*table.start_state[:5].tolist(), *range(_STATES_SHOWN)])
    states = sorted([state for state in wanted if state < table.n_states][:_STATES_SHOWN])
    policy = np.asarray(solution.policy).reshape(-1, table.n_states)[0]
    values = _as_printed({"values": solution.values[states]}, costs)["values"]
    rows = [
        (table.format(state), value, _label(table.action_labels[action]) if action >= 0 else None)
        for state, value, action in zip(states, values, policy[states], strict=True)
    ]
    amount = "bias" if solution.gains is not None else "cost" if costs else "value"
    text = format_table(rows, ("state", amount, "action"))
    left = table.n_states - len(states)
    return f"{text}\nand {left:,} more states: see --json or --output" if left else text


def _log_fields(model: Any, most: int) -> dict[str, Any]:
    """What a model that was fitted to a log does not know."""
    if not hasattr(model, "n_unseen"):
        return {}
    unseen = model.unseen[:most] if model.n_unseen <= 100 * _UNSEEN_LISTED else []
    return {"n_unseen": model.n_unseen, "unseen": unseen, "unexplored": model.unexplored}


def _log_summary(model: Any) -> str:
    lines, known = [], _log_fields(model, _UNSEEN_SHOWN)
    for what, count, examples in (
        ("pairs that the log never tried", known.get("n_unseen"), known.get("unseen")),
        (
            "states left out as unexplored",
            len(known.get("unexplored", ())),
            known.get("unexplored"),
        ),
    ):
        if count and examples is not None:
            listed = [format_value(repr(each)) for each in examples[:_UNSEEN_SHOWN]]
            lines.append(
                f"{what} ({count:,}): {', '.join(listed + ['...'] * (count > len(listed)))}"
            )
    return "\n".join(lines)


def _label(label: Any) -> Any:
    return label.name if isinstance(label, enum.Enum) else label


def _check_output(output: Path, problem: str, hidden: bool) -> None:
    """Refuse now what would otherwise fail after the solve."""
    formats = (".npz", ".alpha", ".policy") if hidden else (".npz", ".csv")
    if output.suffix.lower() not in formats:
        raise ValueError(f"--output must end in {' or '.join(formats)}, not {output.name!r}")
    if not output.resolve().parent.is_dir():
        raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
    with contextlib.suppress(OSError):
        if output.samefile(Path(problem).expanduser()):
            raise ValueError(f"--output would overwrite the problem, {problem}")


def _save(solution: Any, output: Path, costs: bool) -> None:
    from planning.files import atomic_write
    from planning.tables.export import solution_columns

    if output.suffix.lower() != ".csv":
        solution.save(output)
        return
    columns = _as_printed(solution_columns(solution), costs)
    with atomic_write(output) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow("cost" if costs and name == "value" else name for name in columns)
        cells = [map(_cell, column.tolist()) for column in columns.values()]
        writer.writerows(zip(*cells, strict=True))
        text.detach()


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula is marked as text."""
    if value is None or (isinstance(value, int | float) and not isinstance(value, enum.Enum)):
        return value
    return spreadsheet_text(str(_label(value)))
