"""Tracks a robot on a ring of corridor, from a sensor that sees doors. Writes belief.png."""

import numpy as np

import planning
from plyward import plots

DOORS = np.array([1, 1, 0, 0, 1, 0, 0, 0])
stay = np.eye(len(DOORS))
forward = 0.9 * np.roll(stay, 1, axis=1) + 0.1 * stay  # the wheels slip one time in ten
sees_door = np.where(DOORS, 0.9, 0.1)
robot = planning.POMDP(
    [forward],
    np.column_stack([sees_door, 1 - sees_door]),
    0.0,
    states=[f"cell {number}" for number in range(len(DOORS))],
    actions=["forward"],
    observations=["door", "wall"],
)

beliefs = [planning.start_belief(robot)]
for seen in "door", "door", "wall", "wall", "door", "wall":
    beliefs.append(belief := planning.update_belief(robot, beliefs[-1], "forward", seen))
    print(f"Saw a {seen}: at {robot.state_labels[belief.argmax()]}, {belief.max():.0%} sure")

plots.beliefs(robot, beliefs).savefig("belief.png")
