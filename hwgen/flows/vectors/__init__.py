"""Files of vectors: `.npz` and `.csv`."""

from hwgen.flows.vectors.files import read_expected, run_file

__all__ = ["read_expected", "run_file"]
