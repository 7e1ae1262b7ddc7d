"""Values and the user's text as MLIR and Verilog literals and comments, where it stays text."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from hwgen.errors import Location
from hwgen.ir import Interval

Parameter = int | bool | float | str


class Verbatim(str):
    """A parameter's value that is Verilog's own text, such as `8'hf0`, and no string."""


_DIRECTIVE = re.compile(
    r"\s*(verilator|synopsys|synthesis|pragma|cadence|ambit|altera|xilinx|vcs|lint|spyglass)",
    re.IGNORECASE,
)
WIDEST_LITERAL = 4096
"""In bits. The simulators' lexers limit a token's length."""


def mlir_string(text: str) -> str:
    data = text.encode(errors="backslashreplace")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%02X" % m[0][0], data).decode() + '"'


def verilog_string(text: str) -> str:
    """It also escapes what a preprocessor might read in a string, and CIRCT's `{{0}}`."""
    data = text.encode(errors="backslashreplace")
    return (
        '"'
        + re.sub(rb'[^ -~]|["\\`{]|/(?=[*/])', lambda m: b"\\%03o" % m[0][0], data).decode()
        + '"'
    )


def bit_vector(value: int, width: int) -> str:
    """The low bits of a number, as an unsigned Verilog constant."""
    spans = [(low, min(width - low, WIDEST_LITERAL)) for low in range(0, width, WIDEST_LITERAL)]
    parts = [f"{size}'h{value >> low & (1 << size) - 1:X}" for low, size in reversed(spans)]
    return parts[0] if len(parts) == 1 else "{" + ", ".join(parts) + "}"


def comment(text: str) -> str:
    """Line comments. A line that a tool would take for a directive is marked as a quotation."""
    lines = []
    for raw in text.splitlines():
        line = "".join(c if c.isprintable() else " " for c in raw).rstrip()
        line = f"> {line}" if _DIRECTIVE.match(line) else line
        lines.append(f"// {line}".rstrip() + (" ." if line.endswith("\\") else "") + "\n")
    return "".join(lines)


@lru_cache(maxsize=4096)
def source_file(path: str) -> str:
    """A file's name for a comment. It has no folder, so that a build is the same anywhere."""
    name = re.sub(r"[^\w.+-]", "_", os.path.basename(path), flags=re.ASCII)
    return f"./{name}" if _DIRECTIVE.match(name) else name


def source_line(where: Location | None) -> str:
    return f"{source_file(where.file)}:{where.line}" if where else ""


def attribute(value: int | str) -> str:
    """The value of an attribute. Some tools look for its closing `*)` even inside a string."""
    return verilog_string(value).replace("*", "\\052") if isinstance(value, str) else str(value)


def integer_width(value: int) -> int:
    needed = Interval(min(value, -1), max(value, -1)).width
    return 32 if needed <= 32 else max(needed, 64)


def literal(value: Parameter) -> str:
    if isinstance(value, str):
        return value if isinstance(value, Verbatim) else verilog_string(value)
    if isinstance(value, float):
        return repr(value)
    width = integer_width(value)
    return str(int(value)) if width == 32 else f"$signed({bit_vector(value, width)})"
