"""The netlist of an extern: how to instantiate it, and its model with its latency."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hwgen import importers, passes
from hwgen.errors import DesignError, HwgenError, Location
from hwgen.ir import (
    Extern,
    InstanceOperands,
    MemoryOperands,
    Netlist,
    Node,
    RegisterOperands,
    ops,
    wrap,
)
from hwgen.lang import Design
from hwgen.lang.domains import extern_pins
from hwgen.lang.elaborate import interface
from hwgen.lang.modules import cycles, declaration, parameters_of
from hwgen.lang.scalar import ScalarSignal
from hwgen.passes.block_resets import clears_rows, is_only_a_pipeline, losing_rows
from hwgen.passes.graph import fewest_cycles


def extern_netlist(design: Design, model: Netlist | None, timed: bool) -> Netlist:
    """From the netlist of its reference, if it has one."""
    declared = declaration(design)
    assert declared.extern
    latency = cycles(declared.latency or 0, design)
    extern = _describe(design, latency)
    model = _as_the_block_resets(model, extern) if model else blank(design)
    if timed:
        model = passes.balance(passes.optimise(model), latency)
        model = model.with_clock(bool(extern.domains))
    netlist = replace(model, name=declared.extern.name or model.name, extern=extern)
    if extern.own_model and clears_rows(netlist):
        drains = replace(netlist, extern=replace(extern, drains=True))
        netlist = drains if is_only_a_pipeline(netlist) else losing_rows(netlist)
    # A reference is compiled only to be run. Hardware may just be built, and needs no import.
    return netlist if timed else with_imported_models(netlist)


def _describe(design: Design, latency: int) -> Extern:
    declared = declaration(design)
    extern, name = declared.extern, type(design).__name__
    assert extern
    pins = dict(extern.pins)
    enable = pins.pop("enable")
    domains = extern_pins(design) or Extern.one_domain(**pins)
    if latency and len(domains) > 1:
        raise DesignError(
            f"{name} has several domains, so its latency must be 0",
            hint="give its model the delays that its Verilog has",
            where=declared.where,
        )
    if latency and not any(domain.clock for domain in domains):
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
    return Extern(
        files=extern.files,
        parameters=tuple(parameters.items()),
        tied=tuple((pin, *_tied(pin, value, declared.where)) for pin, value in constants.items()),
        modelled=declared.reference is not None,
        own_model=declared.reference is not None,
        latency=latency,
        domains=domains,
        enable=enable,
    )


def _by_name(design: Design, option: str, given: Any) -> Mapping[str, Any]:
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


def blank(design: Design) -> Netlist:
    """Nodes for an extern with no model, so that passes need no special case."""
    ports = interface(design)
    results = (0,) * len(ports.output_fields)
    return replace(ports, nodes=(Node(ops.CONST, 1, attr=0),), results=results)


def flat_model(netlist: Netlist) -> Netlist:
    """The design as one module that can run. An extern with no model gets its Verilog's."""
    new: dict[Netlist, Netlist] = {}
    for module in netlist.modules():
        if module.extern and not module.extern.modelled:
            new[module] = _imported(module)
        elif (relinked := module.relinked(new)) is not module:
            new[module] = relinked
    return passes.flatten(new.get(netlist, netlist))


def _imported(block: Netlist, staged: bool = False) -> Netlist:
    """The block, with a model that is read from its Verilog.

    Its latency becomes stages, unless a reset loses the rows in it and it need not be `staged`.
    """
    assert block.extern
    if not block.extern.files:
        raise DesignError(
            f"the extern {block.name} has no model, so it cannot run",
            hint="give it a @reference, or its Verilog",
            where=block.where,
        )
    try:
        model, skipped = importers.model_of(block, block.extern.latency)
        loses = clears_rows(block) and not (block.extern.drains and is_only_a_pipeline(model))
        if as_written := loses and not staged:
            model, _ = importers.model_of(block, 0)
    except HwgenError as error:
        note = f"{block.name} has no @reference, so it can run only from its Verilog"
        error.hint = "; ".join(filter(None, [error.hint, note]))
        raise
    model = model if as_written else passes.balance(model, block.latency)
    extern = replace(block.extern, modelled=True, own_model=False, skipped=skipped)
    domains = block.domains or model.domains
    model = replace(model, domains=domains, extern=extern, latency=block.latency)
    return losing_rows(model) if loses and staged else model


def latency_of_verilog(block: Netlist) -> int | None:
    """The latency at which its model would answer an input as soon as its Verilog does."""
    try:
        written = fewest_cycles(passes.optimise(passes.zeroed(importers.model_of(block, 0)[0])))
    except HwgenError:
        return None
    modelled = fewest_cycles(passes.optimise(flat_model(block)))
    if written is None or modelled is None or written < modelled - block.latency:
        return None
    return block.latency + written - modelled


def with_imported_models(
    top: Netlist, instead: Callable[[Netlist], bool] | None = None, *, staged: bool = False
) -> Netlist:
    """Externs with no model, or that `instead` picks, get their Verilog's if it can be read.

    If `staged`, every register that is left in such a model holds state.
    """
    new: dict[Netlist, Netlist] = {}
    for module in top.modules():
        if (relinked := module.relinked(new)) is not module:
            new[module] = relinked
        extern = module.extern
        if extern and extern.files and (not extern.modelled or (instead and instead(module))):
            with suppress(HwgenError):
                new[module] = _imported(module, staged)
    return new.get(top, top)


def _as_the_block_resets(model: Netlist, extern: Extern) -> Netlist:
    """Without a reset pin, `rst` leaves the state of the model alone."""
    if model.clocked and not extern.has_clock:
        raise DesignError(
            f"the model of {model.name} has state, but the extern has no clock",
            hint='name its clock pin, as in clock="clk"',
            where=model.where,
        )
    without = {number for number, domain in enumerate(extern.domains) if not domain.has_reset}
    if not without or not model.clocked:
        return model
    never, nodes = 0, [Node(ops.CONST, 1, attr=0)]
    for node in model.nodes:
        args = tuple(arg + 1 for arg in node.args)
        # A property is no part of the block, so it is still off under the design's reset.
        if node.op is ops.REG and node.attr.domain in without:
            args = tuple(RegisterOperands(*args)._replace(reset=never))
        elif node.op is ops.MEMORY and node.attr.domain in without:
            args = replace(MemoryOperands.of(args), reset=never).args
        elif node.op is ops.INSTANCE:
            operands = InstanceOperands.of(node.attr, args)
            bound = zip(node.attr.domains, operands.resets)
            resets = [never if domain in without else reset for domain, reset in bound]
            args = replace(operands, resets=resets).args
        nodes.append(node._replace(args=args))
    return replace(model, nodes=tuple(nodes), results=tuple(r + 1 for r in model.results))
