"""The least cut, against trying every one."""

from itertools import product
from random import Random

from hwgen.passes.pipelining.cuts import SINK, SOURCE, UNCUTTABLE, Network


def test_the_cut_is_the_least():
    random = Random(0)
    for _ in range(300):
        network = Network()
        inner = [network.vertex() for _ in range(random.randint(1, 7))]
        arcs = [(SOURCE, random.choice(inner), random.randint(1, 20)) for _ in range(4)]
        arcs += [(random.choice(inner), SINK, random.randint(1, 20)) for _ in range(4)]
        for _ in range(12):
            capacity = random.choice([UNCUTTABLE, random.randint(1, 12), random.randint(1, 12)])
            arcs.append((random.choice(inner), random.choice(inner), capacity))
        for arc in arcs:
            network.connect(*arc)

        def size(side, arcs=arcs):
            return sum(capacity for tail, head, capacity in arcs if side[tail] and not side[head])

        every = ((True, False, *side) for side in product((False, True), repeat=len(inner)))
        found = network.cut()
        assert found[SOURCE] and not found[SINK]
        assert size(found) == min(map(size, every))
