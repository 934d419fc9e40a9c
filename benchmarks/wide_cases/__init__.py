"""The cases of the wide benchmark. Each gives our call and the peer's, at some size."""

import importlib

from wide_cases.registry import CASES, Case

__all__ = ["CASES", "COMMANDS", "EXPERIMENT", "Case"]

# Each module adds its cases, and this is their order in the tables.
for topic in ("tables", "learning", "pomdps", "game_search", "networks", "chess_tools", "plotting"):
    importlib.import_module(f"wide_cases.{topic}")

COMMANDS = {
    "--help": "",
    "solve gambler": "",
    "solve tiger": "",
    "analyse kalah --bot mcts:simulations=1000": "",
    "play tic_tac_toe --bot minimax": "quit\n",
    "match kalah mcts:simulations=100 random --games 10": "",
    "train kalah --episodes 100 --output {scratch}/weights.npz": "",
    "compare {scratch}/experiment.toml --redo": "",
    "uci": "position startpos\ngo depth 4\n",
}
"""Each command line, and what is typed to it."""
EXPERIMENT = 'problems = ["forest"]\nalgorithms = ["solve", "dyna_q"]\nseeds = 3\n'
