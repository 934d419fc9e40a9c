"""Scores: integers that order values, and among equal values the distance to the end.

A score is the bit pattern of a float's magnitude, with the float's sign. Its lowest ten bits are
given up to say how soon the game ends, so a quicker win and a slower loss both score higher. Any
scale of reward keeps twelve digits, and a null window is exactly (score, score + 1).
"""

from planning.compiler.primitives import bits_float, float_bits

MAX_PLY = 1000
TAG = 1023
INFINITE = 0x7FF << 52
UNKNOWN = INFINITE + 1


def encode(value: float) -> int:
    """The score of a value with no known end."""
    size = (float_bits(abs(value)) + TAG // 2) & ~TAG
    return size if value >= 0 else -size


def decode(score: int) -> float:
    """The value of a score."""
    size = bits_float(abs(score) & ~TAG)
    return size if score >= 0 else -size


def ending(value: float, plies: int) -> int:
    """The score of a game that ends with this total, this many plies from the root."""
    score, sooner = encode(value), TAG - min(plies, TAG)
    return score + sooner if score > 0 else score - sooner if score < 0 else 0


def distance(score: int) -> int:
    """Plies to the end, or 0 if the score does not say."""
    return TAG - (abs(score) & TAG) if abs(score) & TAG else 0


def ceiling(value: float, plies: int) -> int:
    """The best score of a game that brings at most `value`, and that not before `plies`."""
    return ending(value, plies) if value > 0 else encode(value)


def relative(score: int, gained: float, weight: float, ply: int) -> int:
    """A score as seen from its own node, so that it holds however the node is reached."""
    value = (decode(score) - gained) / weight if gained != 0 or weight != 1 else decode(score)
    plies = distance(score)
    return (float_bits(value) + TAG // 2) & ~TAG | (plies - ply + 1 if plies else 0) & TAG


def absolute(stored: int, gained: float, weight: float, ply: int) -> int:
    """The inverse of `relative`."""
    value = gained + weight * bits_float(stored & ~TAG)
    return ending(value, (stored & TAG) - 1 + ply) if stored & TAG else encode(value)
