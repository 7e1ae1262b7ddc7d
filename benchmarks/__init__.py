"""hwgen against its peers, side by side in one run: `python -m benchmarks`.

A module here that defines `tables() -> Iterator[Table]` is a section, named after it. A design
joins the comparison with Verilator by a line in `cases.py`.
"""
