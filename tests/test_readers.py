"""Mutated files and text are refused with a ValueError, or are read as something sound."""

import random

import pytest
from support_readers import READERS, accepts

PIECES = [*"-+.,;:*#\"'()[]{}/ \t\r\n\0é", "0", "1", "9" * 20, "1e999", "nan", "-1", "\ufeff"]


def mutated(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, other = (rng.randrange(len(data) + 1) for _ in range(2))
        piece = rng.choice([b"", rng.choice(PIECES).encode(), data[other : other + 9]])
        data = data[:at] + piece + data[at + rng.choice([0, 1, 1, 4]) :]
    return data


@pytest.mark.parametrize("name", READERS)
def test_a_reader_refuses_a_mutated_input_or_reads_it_soundly(name, tmp_path):
    rng, seeds, verdicts = random.Random(0), READERS[name][1], set()
    assert all(accepts(name, seed, tmp_path) for seed in seeds)
    for _ in range(250):
        seed = rng.choice(seeds)
        data = seed + rng.randbytes(4) if name == "archive" else mutated(seed, rng)
        print(data)  # the last is shown on a failure
        verdicts.add(accepts(name, data, tmp_path))
    assert verdicts == {True, False}
