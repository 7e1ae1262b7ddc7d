"""The netlist of an extern: how to instantiate it, and its model with its latency."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hwgen import importers, passes
from hwgen.errors import DesignError, HwgenError, Location
from hwgen.ir import Extern, Netlist, Node, ops, wrap
from hwgen.lang.modules import declaration, parameters_of
from hwgen.lang.scalar import ScalarSignal


def describe_extern(design: Any, latency: int) -> Extern:
    declared = declaration(design)
    extern, name = declared.extern, type(design).__name__
    assert extern
    if latency and not extern.pins["clock"]:
        raise DesignError(
            f"{name} has a latency of {latency} but no clock",
            hint='name its clock pin, as in clock="clk"',
            where=declared.where,
        )
    for file in extern.files:
        if not file.is_file():
            raise DesignError(
                f"the Verilog of {name} is not there: {file}",
                hint="a relative path starts at the file that declares the extern",
                where=declared.where,
            )
    given = _by_name(design, "parameters", extern.parameters or parameters_of)
    parameters = {key: v.item() if isinstance(v, np.generic) else v for key, v in given.items()}
    for key, value in parameters.items():
        if not isinstance(value, int | float | str):
            raise DesignError(
                f"{name}.{key} is {value!r}, but a Verilog parameter is an int, bool, float or str",
                hint="map the fields with @externmodule(parameters=lambda design: {...})",
                where=declared.where,
            )
    constants = _by_name(design, "tied", extern.tied)
    pins: dict[str, Any] = dict(extern.pins)
    return Extern(
        files=extern.files,
        parameters=tuple(parameters.items()),
        tied=tuple((pin, *_tied(pin, value, declared.where)) for pin, value in constants.items()),
        modelled=declared.reference is not None,
        **pins,
    )


def _by_name(design: Any, option: str, given: Any) -> Mapping[str, Any]:
    """An option that is a mapping, or a function of the design that gives one."""
    found = given(design) if callable(given) else given
    if not isinstance(found, Mapping) or not all(isinstance(key, str) for key in found):
        raise DesignError(
            f"{option} of {type(design).__name__} must map names to values, but it is {found!r}",
            hint=f'as in {option}=lambda design: {{"NAME": value}}',
            where=declaration(design).where,
        )
    return found


def _tied(pin: str, value: Any, where: Location | None) -> tuple[int, int]:
    if not isinstance(value, ScalarSignal) or not value._declared or value._index is not None:
        raise DesignError(
            f"the pin {pin} is tied to {value!r}, which is not a typed constant",
            hint="give it its width, as in UInt(4).const(0)",
            where=where,
        )
    return value.type.width, wrap(value._range.lo, value.type.width, False)


def blank(interface: Netlist) -> Netlist:
    """Nodes for an extern with no model, so that passes need no special case."""
    results = (0,) * len(interface.output_fields)
    return replace(interface, nodes=(Node(ops.CONST, 1, attr=0),), results=results)


def importable(block: Netlist, latency: int, timed: bool) -> Netlist:
    """The block, able to take a model from its Verilog.

    A reference is compiled only to be run, so it takes one now. Hardware waits until it is run.
    """
    assert block.extern
    if not block.extern.files:
        return block
    imported = partial(_imported, block, latency, timed)
    block = replace(block, extern=replace(block.extern, imported=imported))
    return block if timed else with_imported_models(block)


def _imported(block: Netlist, latency: int, timed: bool) -> Netlist:
    assert block.extern
    try:
        model = importers.model_of(block, latency)
    except HwgenError as error:
        note = f"{block.name} has no @reference, so it can run only as Yosys reads its Verilog"
        error.hint = "; ".join(filter(None, [error.hint, note]))
        raise
    if timed:
        model = replace(passes.balance(model, latency), clocked=block.clocked)
    return replace(model, extern=replace(block.extern, modelled=True))


def with_imported_models(top: Netlist, instead: Callable[[Netlist], bool] | None = None) -> Netlist:
    """Externs with no model, or that `instead` picks, get their Verilog's if it can be read."""
    return import_models(top, instead).get(top, top)


def import_models(
    top: Netlist, instead: Callable[[Netlist], bool] | None = None
) -> dict[Netlist, Netlist]:
    """What `with_imported_models` makes of each module that it changes."""
    new: dict[Netlist, Netlist] = {}
    for module in top.modules():
        if (relinked := module.relinked(new)) is not module:
            new[module] = relinked
        extern = module.extern
        if extern and extern.imported and (not extern.modelled or (instead and instead(module))):
            with suppress(HwgenError):
                new[module] = extern.imported()
    return new


def check_model(model: Netlist, extern: Extern) -> Netlist:
    """The model as the block behaves: without a reset pin, `rst` leaves its state alone."""
    if model.clocked and not extern.clock:
        raise DesignError(
            f"the model of {model.name} has state, but the extern has no clock",
            hint='name its clock pin, as in clock="clk"',
            where=model.where,
        )
    if extern.reset or extern.reset_n or not model.clocked:
        return model
    nodes = [Node(ops.CONST, 1, attr=0)]
    for node in model.nodes:
        args = [arg + 1 for arg in node.args]
        # A requirement is no part of the block, and is still off under the design's reset.
        if node.op in ops.RESET_ARGUMENT and node.op is not ops.REQUIRE:
            args[ops.RESET_ARGUMENT[node.op]] = 0
        nodes.append(node._replace(args=tuple(args)))
    return replace(model, nodes=tuple(nodes), results=tuple(r + 1 for r in model.results))
