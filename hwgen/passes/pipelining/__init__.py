"""Adding the stages that a clock rate needs."""

from hwgen.passes.pipelining.clock import Clock, SlowPath
from hwgen.passes.pipelining.pipeliner import Pipeliner
from hwgen.passes.pipelining.refusing import overrun, refuse_slow_paths

__all__ = ["Clock", "Pipeliner", "SlowPath", "overrun", "refuse_slow_paths"]
