"""Other people's designs, as netlists."""

from hwgen.importers.circt import from_circt, from_pycde
from hwgen.importers.verilog import FIND, from_verilog, model_of, top_of

__all__ = ["FIND", "from_circt", "from_pycde", "from_verilog", "model_of", "top_of"]
