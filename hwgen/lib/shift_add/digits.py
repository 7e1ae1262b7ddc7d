"""Integers as sums of signed powers of two."""

from functools import lru_cache


def weight(value: int) -> int:
    """The fewest signed powers of two that sum to a value."""
    return (value ^ 3 * value).bit_count()


@lru_cache(maxsize=1 << 14)
def digits(value: int) -> tuple[int, ...]:
    """Each signed power of two that is in some shortest sum: 3 is 1 + 2, and also -1 + 4."""
    fewest = weight(value)
    powers = (sign << k for k in range(value.bit_length() + 1) for sign in (1, -1))
    return tuple(power for power in powers if weight(value - power) < fewest)


@lru_cache(maxsize=1 << 14)
def shortest_sum(value: int) -> tuple[int, ...]:
    """The canonical signed digits of a value: as few as can be, and no two adjacent."""
    powers = []
    while value:
        low = value & -value
        powers.append(-low if value & 2 * low else low)
        value -= powers[-1]
    return tuple(powers)


def odd_part(value: int) -> int:
    """The magnitude of a value that is not zero, without its trailing zeros."""
    return abs(value) // (value & -value)
