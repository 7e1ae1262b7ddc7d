import random
from itertools import combinations

import pytest

from hwgen.engines.cpu.cuts import Choice


@pytest.mark.parametrize("seed", range(30))
def test_no_subset_gains_more_than_the_best(seed):
    rng, things = random.Random(seed), range(8)
    gains = {thing: rng.randint(-20, 20) for thing in things}
    charges = [(*rng.sample(things, 2), rng.randint(1, 15)) for _ in range(14)]

    def worth(chosen):
        paid = sum(price for a, b, price in charges if a in chosen and b not in chosen)
        return sum(gains[thing] for thing in chosen) - paid

    choice = Choice()
    choice.gains.update(gains)
    for charge in charges:
        choice.charge(*charge)
    subsets = (subset for size in range(9) for subset in combinations(things, size))
    assert worth(choice.best()) == max(map(worth, subsets))
