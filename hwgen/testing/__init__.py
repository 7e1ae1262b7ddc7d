"""Testing a design's Verilog with cocotb benches of your own."""

from hwgen.testing.bench import Bench
from hwgen.testing.runner import run_bench

__all__ = ["Bench", "run_bench"]
