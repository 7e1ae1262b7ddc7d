from hwgen.passes import prune
from tests.passes.text import check


def test_a_dead_loop_goes_and_a_requirement_stays():
    check(
        prune,
        """
        %0: u1 = reset
        %1: u1 = reg %2 %2 %0 0
        %2: u1 = not %1
        %3: u1 = input 0
        %4: u0 = require %3 %0 Requirement(message='on', latency=0)
        return
        """,
        """
        %0: u1 = reset
        %1: u1 = input 0
        %2: u0 = require %1 %0 Requirement(message='on', latency=0)
        return
        """,
    )
