"""Blocks that hwgen does not generate: their pins, parameters and MLIR declarations."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import NamedTuple

from hwgen.errors import DesignError
from hwgen.ir import Extern
from hwgen.syntax.names import exact
from hwgen.syntax.text import Parameter, Verbatim, integer_width, literal, mlir_string
from hwgen.verilog.modules import Module, control_pins


class Pin(NamedTuple):
    direction: str
    name: str
    width: int


def extern_of(module: Module) -> Extern:
    assert module.netlist.extern is not None
    return module.netlist.extern


def tied(extern: Extern) -> list[tuple[str, int, int]]:
    """The name, width and value of each pin that is held constant."""
    return [*([(extern.enable, 1, 1)] if extern.enable else []), *extern.tied]


def pins(block: Module) -> list[Pin]:
    """All that an instance connects, in order."""
    netlist, extern = block.netlist, extern_of(block)
    controls = control_pins(extern.domains)
    return [
        *(Pin("input", name, 1) for name in controls),
        *(Pin("input", name, width) for name, width, _ in tied(extern)),
        *(Pin("input", port.name, port.width) for port in netlist.inputs if port.width),
        *(Pin("output", port.name, port.width) for port in netlist.outputs if port.width),
    ]


def check_names(block: Module) -> None:
    """Refuses names and values that Verilog cannot spell, as an extern's cannot be changed."""
    netlist, extern = block.netlist, extern_of(block)
    members = [*(pin.name for pin in pins(block)), *dict(extern.parameters)]
    for name in (netlist.name, *members):
        if not re.fullmatch(r"[!-~]+", name) or name == netlist.name != exact(name):
            raise DesignError(
                f"{name!r} cannot be the name of an extern or of its port, pin or parameter",
                hint="use the name that its Verilog declares",
                where=netlist.where,
            )
    for name, count in Counter(members).items():
        if count > 1:
            raise DesignError(
                f"{netlist.name} has {count} ports, pins or parameters named {name}",
                hint="hwgen drives the clock, reset, enable and tied pins: name each once, "
                "and declare no port for it",
                where=netlist.where,
            )
    for name, value in extern.parameters:
        if isinstance(value, float) and not math.isfinite(value):
            raise DesignError(
                f"{netlist.name}'s parameter {name} is {value}, which Verilog cannot express",
                hint="pass its bits as an int",
                where=netlist.where,
            )


def _attribute(value: Parameter) -> tuple[str, str]:
    """A parameter's MLIR type and value. What CIRCT would print wrongly is given verbatim."""
    if isinstance(value, bool):
        return "i1", str(int(value))
    is_verbatim = isinstance(value, Verbatim)
    if isinstance(value, str) and not is_verbatim and not re.search(r"`|/[*/]", value):
        return "none", mlir_string(value)
    if isinstance(value, int) and (width := integer_width(value)) <= 64:
        return f"si{width}", str(value)
    if isinstance(value, float) and float(printed := f"{value:e}") == value:
        return "f64", printed
    return "none", f"#hw.param.verbatim<{mlir_string(literal(value))}>"


def parameter_list(block: Module, *, values: bool) -> str:
    """What follows the symbol in a declaration, or with `values`, in an instance."""
    items = []
    for name, value in block.parameters.items():
        kind, text = _attribute(value)
        items.append(f"{mlir_string(exact(name))}: {kind}" + (f" = {text}" if values else ""))
    return f"<{', '.join(items)}>" if items else ""


def declaration(block: Module) -> str:
    ports = []
    for number, (direction, name, width) in enumerate(pins(block)):
        escaped = f" {{hw.verilogName = {mlir_string(exact(name))}}}" if exact(name) != name else ""
        kind = f"in %{number}" if direction == "input" else "out"
        ports.append(f"{kind} {mlir_string(name)}: i{width}{escaped}")
    parameters = parameter_list(block, values=False)
    return (
        f"hw.module.extern @{block.symbol}{parameters}({', '.join(ports)}) "
        f'attributes {{verilogName = "{block.name}"}}\n'
    )
