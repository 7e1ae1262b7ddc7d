"""The engine that runs a netlist as compiled vector code, on all cores.

`program` lowers the netlist to a circuit of machine words, and `kernel` takes that through stages:

1. `rewriting` changes the circuit so that it suits vector instructions, or a single lane.
2. `scheduling` cuts it into segments and lays out their memory. Each is a loop over a tile of
   lanes, or for a single lane, statements with branches.
3. `printing` writes the segments as LLVM IR, with the entry point that `abi` describes.
4. `machine` compiles and loads the IR.

`execution` then runs the kernel on threads.
"""

from hwgen.engines.cpu.program import CpuProgram

__all__ = ["CpuProgram"]
