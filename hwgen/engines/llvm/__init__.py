"""From a flat netlist to LLVM IR: what the CPU and CUDA kernels share.

`lower` turns the netlist into a `Circuit` of machine words, and `Instructions.compute` prints a
word's arithmetic for any number of lanes. Where ports, state and memories live is left to each
engine.
"""
