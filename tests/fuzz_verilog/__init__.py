"""A seeded fuzzer: random SystemVerilog modules, imported and compared with the simulators."""
