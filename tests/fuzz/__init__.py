"""A seeded fuzzer: random designs, run on every engine and compared with plain Python ints."""
