"""Blocks that hwgen does not generate: their declarations, their files and their stand-ins."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hwgen.errors import DesignError
from hwgen.ir import Extern, Interval, Netlist
from hwgen.verilog.modules import Child, Module
from hwgen.verilog.names import Namespace, exact
from hwgen.verilog.text import bit_vector, comment, mlir_string, verilog_string

COMPILED = (".v", ".sv")
"""The files that a file list names. Others, such as headers and memory images, are only copied."""
_Parameter = int | bool | float | str


def extern_of(module: Module) -> Extern:
    assert module.netlist.extern is not None
    return module.netlist.extern


def pins(extern: Extern) -> dict[str, str]:
    """The name of each control pin that a block has, by its role."""
    roles = ("clock", "reset", "reset_n", "enable")
    return {role: pin for role in roles if (pin := getattr(extern, role))}


def check_names(netlist: Netlist, extern: Extern) -> None:
    """Refuses names and values that Verilog cannot spell, as an extern's cannot be changed."""
    ports = [port.name for port in (*netlist.inputs, *netlist.outputs)]
    for name in (netlist.name, *ports, *pins(extern).values(), *dict(extern.parameters)):
        if not re.fullmatch(r"[!-~]+", name) or name == netlist.name != exact(name):
            raise DesignError(
                f"{name!r} cannot be the name of an extern or of its port, pin or parameter",
                hint="use the name that its Verilog declares",
                where=netlist.where,
            )
    for name, value in extern.parameters:
        if isinstance(value, float) and not math.isfinite(value):
            raise DesignError(
                f"{netlist.name}'s parameter {name} is {value}, which Verilog cannot express",
                hint="pass its bits as an int",
                where=netlist.where,
            )


def _integer_width(value: int) -> int:
    needed = Interval(min(value, -1), max(value, -1)).width
    return 32 if needed <= 32 else max(needed, 64)


def _literal(value: _Parameter) -> str:
    if isinstance(value, str):
        return verilog_string(value)
    if isinstance(value, float):
        return repr(value)
    width = _integer_width(value)
    return str(int(value)) if width == 32 else f"$signed({bit_vector(value, width)})"


def _attribute(value: _Parameter) -> tuple[str, str]:
    """A parameter's MLIR type and value. What CIRCT would print wrongly is given verbatim."""
    if isinstance(value, bool):
        return "i1", str(int(value))
    if isinstance(value, str) and "`" not in value:
        return "none", mlir_string(value)
    if isinstance(value, int) and (width := _integer_width(value)) <= 64:
        return f"si{width}", str(value)
    if isinstance(value, float) and float(printed := f"{value:e}") == value:
        return "f64", printed
    return "none", f"#hw.param.verbatim<{mlir_string(_literal(value))}>"


def parameter_list(extern: Extern, *, values: bool) -> str:
    """What follows the symbol in a declaration, or with `values`, in an instance."""
    items = []
    for name, value in extern.parameters:
        kind, text = _attribute(value)
        items.append(f"{mlir_string(exact(name))}: {kind}" + (f" = {text}" if values else ""))
    return f"<{', '.join(items)}>" if items else ""


def declaration(module: Module) -> str:
    netlist, extern = module.netlist, extern_of(module)

    def port(name: str, width: int) -> str:
        escaped = f" {{hw.verilogName = {mlir_string(exact(name))}}}" if exact(name) != name else ""
        return f"{mlir_string(name)}: i{width}{escaped}"

    inputs = [(pin, 1) for pin in pins(extern).values()]
    inputs += [(p.name, p.width) for p in netlist.inputs if p.width]
    ports = [f"in %in{number} {port(*given)}" for number, given in enumerate(inputs)]
    ports += [f"out {port(p.name, p.width)}" for p in netlist.outputs if p.width]
    return (
        f"hw.module.extern @{module.symbol}{parameter_list(extern, values=False)}"
        f'({", ".join(ports)}) attributes {{verilogName = "{module.name}"}}\n'
    )


def read_files(netlists: Iterable[Netlist]) -> dict[Path, bytes]:
    """The externs' files in order, with those that they include from their own folders."""
    files: dict[Path, bytes] = {}
    for netlist in netlists:
        for path in netlist.extern.files if netlist.extern else ():
            try:
                files[path] = files.get(path) or path.read_bytes()
            except OSError as error:
                raise DesignError(
                    f"cannot read {netlist.name}'s file {path}: {error.strerror}",
                    hint="a relative path starts at the file that declares the extern",
                    where=netlist.where,
                ) from None
    return files


def includes(files: dict[Path, bytes]) -> dict[str, bytes]:
    """What the files include from their own folders and below, by the name that they use."""
    found: dict[str, bytes] = {}
    pending = [(path.parent, text) for path, text in files.items()]
    while pending:
        folder, text = pending.pop()
        for quoted in re.findall(rb'`include\s+"([^"\n]+)"', text):
            name = Path(quoted.decode(errors="replace"))
            inside = not name.is_absolute() and ".." not in name.parts
            if inside and str(name) not in found and (folder / name).is_file():
                found[str(name)] = (folder / name).read_bytes()
                pending.append((folder, found[str(name)]))
    return found


def declared_modules(texts: Iterable[bytes]) -> set[str]:
    pattern = re.compile(rb"^\s*module\s+(\w+)", re.MULTILINE)
    return {name.decode() for text in texts for name in pattern.findall(text)}


def stand_in(variants: Sequence[tuple[Module, Module]]) -> str:
    """A module that takes a block's place, from each use of the block and the model of that use.

    It picks the model by its parameters, so the Verilog around it is what synthesis sees.
    """
    unset = "unset"
    given = [dict(extern_of(block).parameters) for block, _ in variants]
    defaults = {name: unset for parameters in given for name in parameters}
    widths: dict[tuple[str, str], dict[int, int]] = {}
    for number, (block, _) in enumerate(variants):
        netlist = block.netlist
        ports = [("input", pin, 1) for pin in pins(extern_of(block)).values()]
        ports += [("input", p.name, p.width) for p in netlist.inputs if p.width]
        ports += [("output", p.name, p.width) for p in netlist.outputs if p.width]
        for direction, name, width in ports:
            widths.setdefault((direction, exact(name)), {})[number] = width
    names = Namespace()
    names.reserve(*defaults, *(name for _, name in widths))
    flags = [names.invent(f"IS_{number}") for number in range(len(variants))]

    lines = [f"parameter {exact(name)} = {_literal(unset)};" for name in defaults]
    for flag, parameters in zip(flags, given):
        tests = [f"{exact(k)} == {_literal(v)}" for k, v in (defaults | parameters).items()]
        lines.append(f"localparam {flag} = {' && '.join(tests) or 1};")
    for (direction, name), by_variant in widths.items():
        last = by_variant[max(by_variant)]
        others = "".join(f"{flags[n]} ? {w - 1} : " for n, w in by_variant.items() if w != last)
        lines.append(f"{direction} [{f'({others}{last - 1})' if others else last - 1}:0] {name};")
    for number, (block, model) in enumerate(variants):
        scope = names.invent(f"variant_{number}")
        block.model = Child(f"{scope}.model", model)
        lines += [f"if ({flags[number]}) begin : {scope}", f"  {_place(block, model)}", "end"]
    name = variants[0][0].name
    return (
        comment(f"Stands in for {name} in simulation. Not for synthesis.")
        + "/* verilator lint_off WIDTH */\n"
        + f"module {name}({', '.join(port for _, port in widths)});\n"
        + "".join(f"  {line}\n" for line in lines)
        + "endmodule\n"
    )


def _place(block: Module, model: Module) -> str:
    extern = extern_of(block)
    connections = {model.ports[port]: exact(port) for port in block.ports}
    if extern.clock:
        resets = [exact(extern.reset)] if extern.reset else []
        resets += [f"~{exact(extern.reset_n)}"] if extern.reset_n else []
        connections = {
            "clk": exact(extern.clock),
            "rst": " | ".join(resets) or "1'b0",
        } | connections
    return f"{model.name} model({', '.join(f'.{k}({v})' for k, v in connections.items())});"
