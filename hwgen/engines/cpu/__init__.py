"""The engine that runs a netlist as compiled vector code, on all cores.

`program` shapes a run into jobs, and `launch` gives them to threads. A `kernel` is made in steps:

1. The netlist is lowered to a circuit of words, in the lanes that `widths` picks.
2. `ports`, `muxes`, `tables`, `linear`, `slicing`, `accesses`, `halves` and `octets` rewrite the
   circuit to suit vectors.
3. `schedule` and `loops` cut it into segments, and `layout` places their values in a tile of lanes.
4. `segments` prints each as a loop, and `frame` the entry point round them, as `abi` describes.
5. `machine` compiles and loads the IR.
"""

from hwgen.engines.cpu.program import CpuProgram

__all__ = ["CpuProgram"]
