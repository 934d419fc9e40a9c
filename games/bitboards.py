"""Sets of cells held as the bits of one word."""

from planning.compiler.primitives import popcount, shift_right


def nth_bit(bits: int, rank: int) -> int:
    """The index of the set bit that has `rank` set bits below it."""
    index = 0
    for width in (32, 16, 8, 4, 2, 1):
        # By arithmetic, because a branch here would be guessed wrong half of the time.
        lower = popcount(shift_right(bits, index) & (1 << width) - 1)
        beyond = -int(rank >= lower)
        rank -= lower & beyond
        index += width & beyond
    return index
