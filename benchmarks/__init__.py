"""hwgen against its peers, side by side in one run: `python -m benchmarks`.

`__main__.py` lists the sections. A design joins the comparison with Verilator by a line in
`cases.py`.
"""
