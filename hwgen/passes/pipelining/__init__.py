"""Adding the stages that a clock rate needs."""

from hwgen.passes.pipelining.clock import Clock, SlowPath

__all__ = ["Clock", "SlowPath"]
