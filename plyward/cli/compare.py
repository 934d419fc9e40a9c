"""`plyward compare`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plyward.cli.match import SchedulerOption
from plyward.cli.output import JsonFlag, report


def compare(
    experiment: Annotated[
        str, Argument(help="An experiment's .toml file, or a .jsonl of its results to show again.")
    ],
    workers: Annotated[int, Option(help="How many cells to run at once.")] = 1,
    scheduler: SchedulerOption = None,
    results: Annotated[
        str | None,
        Option(metavar="FILE", help="Where cells are saved and resumed from: NAME.results.jsonl."),
    ] = None,
    redo: Annotated[
        bool, Option("--redo", help="Run again the cells that failed, or whose code has changed.")
    ] = False,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write the table of cells.")] = None,
    html: Annotated[
        str | None, Option("--report", metavar="FILE", help="Write an HTML report, with plots.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run algorithms on problems under equal budgets, and score them."""
    import plyward
    from plyward.comparisons.run import results_beside
    from plyward.executors import open_executor

    path = Path(experiment).expanduser()
    saved = path.suffix.lower() == ".jsonl"
    kept = [path] if saved else [path, Path(results or results_beside(path)).expanduser()]
    outputs = [Path(name).expanduser() if name else None for name in (csv, html)]
    for output in filter(None, outputs):
        _check_output(output, kept)
        kept.append(output)
    if saved:
        result = plyward.load_comparison(path)
    else:
        with open_executor(workers, scheduler) as executor:
            result = plyward.compare(
                path, executor=executor, results=results, redo=redo, progress=True
            )
    for target, write in zip(outputs, (result.to_csv, result.report), strict=True):
        if target is not None:
            write(target)
    if as_json:
        report(result.to_dict(), True)
    else:
        report({"stop": result.stop}, False, str(result))


def _check_output(output: Path, kept: list[Path]) -> None:
    """Refuse now what would otherwise fail, or destroy something, after the run."""
    folder = output.resolve().parent
    if output.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write {output}: name a file in a folder that can be written to")
    if output.resolve() in [path.resolve() for path in kept]:
        raise ValueError(f"{output} is already in use by this command: name another file")
