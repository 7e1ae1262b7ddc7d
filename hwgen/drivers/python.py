"""The Python driver: `template.py`, followed by a design's tables."""

from __future__ import annotations

import builtins
import keyword
from importlib.resources import files
from pprint import pformat
from typing import Any

from hwgen.lang import Array, Complex, Enum, Fixed, Float, Struct, Type
from hwgen.lang.register_maps import RegisterMap
from hwgen.lang.scalar import Scalar


def layout(type: Type) -> dict[str, Any]:
    """A type as the plain data that the template reads."""
    if isinstance(type, Array):
        return {"length": type.length, "element": layout(type.element)}
    if isinstance(type, Struct):
        fields = {"fields": {name: layout(field) for name, field in type.fields}}
        if isinstance(type, Complex):
            return {**fields, "complex": type._dtype and type._dtype.name}
        return fields
    assert isinstance(type, Scalar)
    facts: dict[str, Any] = {"width": type.width, "signed": type.signed}
    if isinstance(type, Fixed) and type._fits_a_double:
        facts["frac"] = type.frac
    elif isinstance(type, Fixed):
        facts["as_bits"] = repr(type)
    elif isinstance(type, Float):
        facts |= {"as_bits": repr(type)} | (
            {"float": type._dtype.name} if type._dtype is not None else {}
        )
    elif isinstance(type, Enum) and not type._is_flag:
        facts["members"] = {name: value for value, name in type._names.items()}
    return facts


def python_driver(top: str, found: RegisterMap, note: str) -> str:
    registers = {
        csr.name: {"offset": csr.offset, "access": csr.access, "type": layout(csr.type)}
        | ({"doc": csr.doc} if csr.doc else {})
        for csr in found.registers
    }
    streams = {b.name: {"is_input": b.is_input, "type": layout(b.type)} for b in found.buffers}
    template = files(__package__).joinpath("template.py").read_text()
    tables = {"WORD_BITS": found.width, "REGISTERS": registers, "STREAMS": streams}
    lines = [f"{name} = {pformat(v, width=100, sort_dicts=False)}" for name, v in tables.items()]
    lines += [f"{top} = Driver"] * _is_free(top, template)
    return f"# {note}\n{template}\n\n" + "\n".join(lines) + "\n"


def _is_free(name: str, template: str) -> bool:
    """Whether the driver's class may also go by the design's name."""
    taken = {*dir(builtins), *compile(template, "", "exec").co_names}
    return name.isidentifier() and not keyword.iskeyword(name) and name not in taken
