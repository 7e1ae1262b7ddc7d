"""Finding a design in Verilog, as the command line names it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hwgen.importers import from_verilog, top_of
from hwgen.importers.file_lists import is_list
from hwgen.syntax.text import Verbatim

SUFFIXES = (".v", ".sv", ".f")


def is_verilog(path: Path) -> bool:
    return path.suffix in SUFFIXES or is_list(path)


def load_verilog(
    path: Path, top: str | None, reading: Mapping[str, Any], parameters: Mapping[str, str]
) -> Any:
    """From one file or a file list. `reading` has further arguments for `from_verilog`."""
    values = {name: _value(text) for name, text in parameters.items()}
    top = top or top_of(path, reading.get("simulation", False))
    return from_verilog(path, top=top, parameters=values, **reading)


def _value(text: str) -> Any:
    """A value as Verilog or Python writes it, or else a string."""
    if re.match(r"-?\d*'[sS]?[bodhBODH]|'[{01]", text) and not text.endswith("'"):
        return Verbatim(text)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
