"""Time to reach SARSOP's gap at the start belief.

    python benchmarks/pomdp_offline.py [--sarsop PATH] [--seconds S] [NAME_OR_FILE ...]

A name picks the files of the data folder that start with it, or else is a domain such as
`rock_sample`. Without `--sarsop`, SARSOP's figures are those of `sarsop_bounds.tsv`. Both sides'
times leave out reading the file.
"""

import argparse
import csv
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import DATA, best_time, print_setting, print_table

import planning

FOLDER = DATA / "pomdp"
PRECISION = 1e-3


class Run(NamedTuple):
    lower: float
    upper: float
    seconds: float


def recorded() -> dict[str, Run]:
    with (FOLDER / "sarsop_bounds.tsv").open() as file:
        return {
            row["file"]: Run(
                float(row["lower"]), float(row["upper"]), float(row["cpu_seconds"] or 0)
            )
            for row in csv.DictReader(file, delimiter="\t")
        }


def run_sarsop(binary: str, path: Path, seconds: float, scratch: Path) -> Run | None:
    """The last row of its log: time, trials, backups, lower, upper, gap, vectors and beliefs."""
    command = [binary, str(path), "--timeout", str(seconds), "--precision", str(PRECISION)]
    log = subprocess.run(
        [*command, "-o", str(scratch / "out.policy")], capture_output=True, text=True
    )
    rows = re.findall(
        r"^ *([\d.]+) +\d+ +\d+ +(\S+) +(\S+) +\S+ +\d+ +\d+ *$", log.stdout, re.MULTILINE
    )
    if log.returncode or not rows:
        return None
    spent, lower, upper = map(float, rows[-1])
    return Run(lower, upper, spent)


def compare(path: Path, peer: Run | None) -> list[object]:
    if peer is None:
        return [path.name, "failed", *[""] * 6]
    began = time.perf_counter()
    model = planning.load(path)
    loading = time.perf_counter() - began
    # The log rounds its bounds, so a gap under the precision is known only to be under it.
    gap, found = max(peer.upper - peer.lower, 0.9 * PRECISION), []
    limit = planning.Limit(seconds=max(10, peer.seconds))
    seconds = best_time(
        lambda: found.append(planning.solve(model, tol=gap / 2, limit=limit)), 5, 0.1
    )
    ours = found[-1]
    return [
        path.name,
        f"{peer.lower:.6g} to {peer.upper:.6g}",
        peer.seconds,
        f"{ours.lower:.6g} to {ours.upper:.6g}" + " (not reached)" * (not ours.converged),
        seconds,
        peer.seconds / seconds if peer.seconds else "",
        len(ours.policy),
        loading,
    ]


def find(name: str, scratch: Path) -> list[Path]:
    if Path(name).is_file():
        return [Path(name)]
    if files := [FOLDER / file for file in recorded() if file.startswith(name)]:
        return files
    planning.save_cassandra(planning.domains.load(name), scratch / f"{name}.pomdp")
    return [scratch / f"{name}.pomdp"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--sarsop", help="the path of APPL's pomdpsol")
    parser.add_argument("--seconds", type=float, default=10, help="SARSOP's time limit")
    options = parser.parse_args()
    print_setting("numpy", "scipy")
    planning.solve(planning.load(FOLDER / "RockSample_4_4.POMDP"), tol=1e-6)
    header = ["File", "SARSOP", "s", "Plyward", "s", "Times faster", "Vectors", "Reading, s"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)

        def peer(path: Path) -> Run | None:
            if options.sarsop:
                return run_sarsop(options.sarsop, path, options.seconds, scratch)
            if path.name not in recorded():
                parser.error(f"there are no recorded figures for {path.name}: give --sarsop")
            return recorded()[path.name]

        paths = [path for name in options.names for path in find(name, scratch)]
        print_table(header, (compare(path, peer(path)) for path in paths))


if __name__ == "__main__":
    main()
