"""Lowering other people's CIRCT IR and PyCDE modules to plain Verilog."""

from __future__ import annotations

import io
import re
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

from hwgen.circt.bindings import context, errors_of
from hwgen.errors import DesignError, InputError, Location, here, suggest

Shape = int | tuple["Shape", int] | dict[str, "Shape"]
"""A port's type: a width, which is negative if signed; an element and a length; or fields."""

_STRUCTURE = {
    "pipeline": "pipeline-explicit-regs,lower-pipeline-to-hw",
    "msft": "msft-lower-constructs,msft-lower-instances",
    "esi": "esi-clean-metadata,lower-esi-to-physical,lower-esi-bundles,lower-esi-ports,"
    "lower-esi-to-hw",
    "fsm": "convert-fsm-to-sv",
}
"""By dialect, the passes that may add modules and ports."""
_BODIES = {
    "arith": "map-arith-to-comb",
    "hwarith": "lower-hwarith-to-hw",
    "hw": "hw.module(hw-aggregate-to-comb)",
}
_STATE = {
    "seq": "hw.module(lower-seq-shiftreg,lower-seq-fifo,lower-seq-hlmem),"
    "lower-seq-to-sv{disable-reg-randomization=true disable-mem-randomization=true},"
    "hw-memory-sim{disable-reg-randomization=true disable-mem-randomization=true}",
    "verif": "hw.module(lower-verif-to-sv)",
    "comb": "lower-comb",
    "hw": "hw.module(lower-hw-to-sv,cse,hw-cleanup)",
}
_OPTIONS = (
    "locationInfoStyle=plain,omitVersionComment,disallowLocalVariables,"
    "disallowExpressionInliningInPorts,disallowPortDeclSharing,"
    "disallowMuxInlining,maximumNumberOfTermsPerExpression=24"
)
_BRACKET = re.compile(r"(?:!hw\.)?typealias<@[^,]*, (?!!hw\.enum)|[<>]")
_AGGREGATE = re.compile(r"(?:!hw\.)?(?:(?<!u)array<(?P<length>\d+)x|struct<[^<>]*?)[su]?i\d+>")
"""One that holds only integers."""
_STATE_NAMES = '`include "fsm_enum_typedefs.sv"'
_STATE_CASE = re.compile(
    r"^(    )(case \(state_reg\w*\).*?)\n\1  default: begin\n\1  end(\n\1endcase)", re.M | re.S
)
_READS_OLD = 1
"""The `ruw` of a memory that gives the word from before a write in the same cycle."""
_PLACE = re.compile(r'"?([^":]+)"?:(\d+):')


class Lowered(NamedTuple):
    name: str
    verilog: str
    verilog_name: str
    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    clocks: list[str]
    """The inputs that have the type of a clock."""
    connections: dict[str, tuple[bool, list[str]]]
    """For each ESI channel or bundle, whether it was an input, and the names of its channels."""


def generate(cls: Any) -> tuple[str, str]:
    """The IR of a PyCDE module, with its Python lines, and the name that it has there."""
    import pycde

    if not (isinstance(cls, type) and issubclass(cls, pycde.Module)):
        raise InputError(
            f"{cls!r} is not a PyCDE module",
            hint="pass the class, or call the @modparams function that makes it",
            where=here(),
        )
    with tempfile.TemporaryDirectory() as folder:
        system = pycde.System(cls, output_directory=folder)
        system.generate()
        pycde.types.TypeAlias.declare_aliases(system.mod, "Types")
        with system:
            name = _name(system.top_modules[0]._builder.circt_mod)
        return system.mod.operation.get_asm(enable_debug_info=True), name


def lower(text: str, top: str | None) -> Lowered:
    from pycde.circt import ir

    with context():
        try:
            module = _edited(ir.Module.parse(text), _without_aliases)
            machines = {_name(op): _machine_ports(op) for op in _named(module, "fsm.machine")}
            connections = {_name(op): _connections(op.type) for op in _named(module, "hw.module")}
            _run(module, _STRUCTURE)
            name = _name(original := _top(module, top))
            ports = _ports(original.type, machines.get(name, {}))
            _run(module, _BODIES)
            module = _edited(module, _packed)
            _keep_memories(module)
            _run(module, _STATE)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            raise _refusal(first.message, str(first.location)) from None
        verilog = _readable(_export(module))
        attributes = _top(module, name).attributes
        spelt = attributes["verilogName"].value if "verilogName" in attributes else name
        return Lowered(name, verilog, spelt, *ports, connections.get(name, {}))


def _run(module: Any, passes: dict[str, str]) -> None:
    from pycde.circt.passmanager import PassManager

    for dialect, pipeline in passes.items():
        if f"{dialect}." in str(module):
            PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def _keep_memories(module: Any) -> None:
    """Lowering loses a `seq.firmem`'s image unless it is inline, and always reads new data."""
    from pycde.circt import ir

    memories: list[Any] = []

    def note(op: Any) -> Any:
        memories.extend([op] * (op.name == "seq.firmem"))
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    for memory in memories:
        attributes = memory.attributes
        if "init" in attributes:
            inline = str(attributes["init"]).removesuffix("false>").removesuffix("true>") + "true>"
            attributes["init"] = ir.Attribute.parse(inline)
        if attributes["ruw"].value != _READS_OLD:
            continue
        latency = attributes["readLatency"].value
        attributes["readLatency"] = ir.Attribute.parse("0 : i32")
        for port in [use.owner.operation for use in memory.result.uses]:
            for _ in range(latency * len(port.results)):
                word, clock = port.result, port.operands[2]
                register = ir.Operation.create(
                    "seq.compreg",
                    [word.type],
                    [word, clock],
                    {"operandSegmentSizes": ir.Attribute.parse("array<i32: 1, 1, 0, 0, 0>")},
                    loc=port.location,
                    ip=ir.InsertionPoint(port),
                )
                word.replace_all_uses_except(register.result, register)


def _refusal(message: str, location: str) -> DesignError:
    return DesignError(f"CIRCT refused it: {message}", where=place(location.removeprefix("loc(")))


def _export(module: Any) -> str:
    """As one file."""
    from pycde import circt
    from pycde.circt import ir

    for op in list(module.body):
        if op.operation.name in ("emit.file", "hw.constant"):  # what lowering a machine leaves
            op.operation.erase()
        elif "output_file" in op.attributes:
            del op.attributes["output_file"]
    module.operation.attributes["circt.loweringOptions"] = ir.StringAttr.get(_OPTIONS)
    verilog = io.StringIO()
    with errors_of(module) as errors:
        circt.export_verilog(module, verilog)
    if errors:
        raise _refusal(*errors[0])
    return verilog.getvalue()


def _edited(module: Any, edit: Callable[[str], str]) -> Any:
    text = module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
    return type(module).parse(edit(text))


def _without_aliases(text: str) -> str:
    """With the types themselves, as the passes over arrays and structs abort on an alias."""
    pieces, is_alias, start = [], [], 0
    for found in _BRACKET.finditer(text):
        if found[0] != ">":
            is_alias.append(found[0] != "<")
        if is_alias and (is_alias.pop() if found[0] == ">" else is_alias[-1]):
            pieces.append(text[start : found.start()])
            start = found.end()
    return "".join([*pieces, text[start:]])


def _packed(text: str) -> str:
    """With integers for arrays and structs, which by now are only moved, stored and cast."""

    def integer(found: re.Match[str]) -> str:
        widths = re.findall(r"[su]?i(\d+)(?=[,>])", found[0])
        return f"i{int(found['length'] or 1) * sum(map(int, widths))}"

    count = 1
    while count:
        text, count = _AGGREGATE.subn(integer, text)
    return text


def _readable(verilog: str) -> str:
    """A machine's header is not written, and a state with no case would make a latch."""
    if _STATE_NAMES not in verilog:
        return verilog
    return _STATE_CASE.sub(r"\1(* full_case *) \2\3", verilog.replace(_STATE_NAMES, ""))


def place(text: str) -> Location | None:
    """From a location as MLIR prints it."""
    found = _PLACE.match(text)
    return found and Location("<CIRCT IR>" if found[1] == "-" else found[1], int(found[2]))


def _name(op: Any) -> str:
    return str(op.attributes["sym_name"].value)


def _named(module: Any, kind: str) -> list[Any]:
    return [op for op in module.body if op.operation.name == kind]


def _top(module: Any, top: str | None) -> Any:
    """The hw.module of that name, or the one that no other instantiates."""
    modules = {_name(op): op for op in _named(module, "hw.module")}
    if top is None:
        placed = re.findall(r'hw\.instance "[^"]*"(?: sym \S+)? @"?([\w$.]+)', str(module))
        tops = [name for name in modules if name not in placed]
        if len(tops) != 1:
            raise InputError(
                "cannot tell which hw.module is the top",
                hint=f"pass top=...: {suggest('', tops)}",
                where=here(),
            )
        top = tops[0]
    if top not in modules:
        raise InputError(f"there is no hw.module {top!r}", hint=suggest(top, modules), where=here())
    return modules[top]


def _machine_ports(machine: Any) -> dict[str, str]:
    """Lowering numbers a machine's ports. These are the names that PyCDE gave them."""
    return {
        f"{side}{number}": name.value
        for side in ("in", "out")
        if f"{side}_names" in machine.attributes
        for number, name in enumerate(machine.attributes[f"{side}_names"])
    }


def _connections(type: Any) -> dict[str, tuple[bool, list[str]]]:
    sides = zip(type.input_names, type.input_types), zip(type.output_names, type.output_types)
    return {
        name: (not number, re.findall(r'> (?:to|from) "([^"]*)"', str(port)))
        for number, side in enumerate(sides)
        for name, port in side
        if str(port).startswith(("!esi.channel<", "!esi.bundle<"))
    }


def _ports(
    type: Any, names: dict[str, str]
) -> tuple[dict[str, Shape], dict[str, Shape], list[str]]:
    sides = zip(type.input_names, type.input_types), zip(type.output_names, type.output_types)
    inputs, outputs = ({names.get(n, n): _shape(n, t) for n, t in side} for side in sides)
    clocks = [name for name, t in zip(inputs, type.input_types) if str(t) == "!seq.clock"]
    return inputs, outputs, clocks


def _shape(port: str, type: Any) -> Shape:
    from pycde.circt.dialects import hw

    text = str(type)
    if found := re.fullmatch(r"([su]?)i(\d+)", text):
        return -int(found[2]) if found[1] == "s" else int(found[2])
    if text == "!seq.clock":
        return 1
    if text.startswith("!hw.typealias"):
        return _shape(port, hw.TypeAliasType(type).canonical_type)
    if text.startswith("!hw.array"):
        return _shape(port, hw.ArrayType(type).element_type), hw.ArrayType(type).size
    if text.startswith("!hw.struct"):
        return {name: _shape(port, field) for name, field in hw.StructType(type).get_fields()}
    if "inout" in text or (width := hw.get_bitwidth(type)) < 0:
        kind = "tri-state" if "inout" in text else f"a {text}"
        raise DesignError(f"the port {port} is {kind}, which cannot be imported")
    return int(width)
