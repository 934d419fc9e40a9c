"""Trains a Kalah evaluator by self-play, and plays it against an untrained one.

Writes kalah.npz, which `plyward play kalah --bot minimax:depth=6,evaluator=kalah.npz` plays with.
"""

import games
import plyward
import search
from planning import Limit

kalah = games.load("kalah")
training = search.train(kalah, Limit(episodes=20_000), method="td", seed=0)
training.evaluator.save("kalah.npz")
print(f"Trained on {training.episodes:,} games in {training.seconds:.1f} s")

trained = games.bot("minimax:depth=4", evaluator="kalah.npz")
untrained = games.bot("minimax:depth=4", evaluator=search.LinearEvaluator.zeros(kalah))
result = plyward.match(kalah, trained, untrained, games=100, seed=0)
print(f"It scores {result.score:.0%}, which is {result.elo:+.0f} Elo")
