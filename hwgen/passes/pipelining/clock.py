"""A clock rate on one target: the time that it leaves for logic, and what modules cost."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real

from hwgen.errors import DesignError, InputError, here
from hwgen.ir import Netlist, ops
from hwgen.passes import optimise, zeroed
from hwgen.passes.flattening import merge
from hwgen.passes.pipelining.blocks import registered_multiplier
from hwgen.passes.pipelining.paths import Analysis
from hwgen.passes.pipelining.timing import UNKNOWN, Chip, Cost
from hwgen.targets import family_of


class SlowPath(DesignError):
    """A path that no register can cut is too long for the clock."""


def chip_of(target: str | None) -> Chip:
    """The target's costs. An extern counts as a row of registers until it is given a cost."""
    chip = Chip(family_of(target))
    if dsp := chip.family.dsp:
        cost = Cost(chip.delays.dsp_setup, chip.delays.dsp_launch, False)
        chip.blocks = {registered_multiplier(dsp, signed): cost for signed in (False, True)}
    return chip


def opened(netlist: Netlist, chip: Chip, *, named: bool = False) -> Netlist:
    """The netlist with all but externs and hard blocks merged into it, for timing."""
    flat = merge(netlist, lambda m: None if m.extern or m in chip.blocks else m, named=named)
    return flat if flat is netlist else optimise(flat)


class Clock:
    def __init__(self, target: str | None, mhz: float, stretch: float = 1) -> None:
        """`stretch` lengthens the budget, where routing has shown by how much it can."""
        self.target, self.mhz = target or "generic", rate(mhz)
        self.chip = chip_of(target)
        delays, period = self.chip.delays, min(1e6 / self.mhz, UNKNOWN / 2)
        self.overhead = delays.register + delays.stray
        """What every cycle spends outside its logic."""
        self.period = round(period) - self.overhead
        """The time that one cycle leaves for logic, if the delay tables are exact."""
        self.budget = max(round(period * stretch / delays.margin) - self.overhead, delays.lut)
        """The time that logic is given, which leaves a margin for errors in the tables."""
        if self.period < 0:
            raise SlowPath(
                f"nothing on {self.target} runs at {self.mhz:g} MHz: one level of logic between "
                f"registers reaches about {self.reached(delays.lut)} MHz",
                hint="ask for a slower clock; its unit is MHz",
            )

    def reached(self, delay: int) -> str:
        mhz = 1e6 / (delay + self.overhead)
        return f"{math.floor(mhz)}" if mhz >= 10 else f"{mhz:.2g}"

    def with_costs(self, netlist: Netlist, whole: Iterable[Netlist]) -> Chip:
        """The chip, with costs for the netlist's externs and for the modules that stay whole."""
        chip = replace(self.chip, blocks=dict(self.chip.blocks))
        for module in netlist.modules():
            if module.extern and module not in chip.blocks:
                chip.blocks[module] = _extern_cost(module, chip)
        modules = set(whole) - chip.blocks.keys()
        chip.blocks |= {m: Analysis(opened(m, chip), chip).summary() for m in modules}
        return chip


def rate(mhz: object) -> float:
    """A clock rate that a user gave."""
    if not isinstance(mhz, Real) or isinstance(mhz, bool) or not 0 < float(mhz) < math.inf:
        raise InputError(
            f"the clock must be a positive number of MHz, not {mhz!r}",
            hint="leave it out to add no stages",
            where=here(),
        )
    return float(mhz)


def _extern_cost(module: Netlist, chip: Chip) -> Cost:
    """The delay of its model, if that is plain logic. Otherwise it gets a cycle to itself."""
    assert module.extern
    model = opened(module, chip)
    if (known := zeroed(model)) is not model:
        model = optimise(known)
    is_plain = module.extern.modelled and all(node.op is not ops.CALL for node in model.nodes)
    cost = Analysis(model, chip).summary() if is_plain else Cost(UNKNOWN, 0, not module.latency)
    return cost._replace(launch=max(cost.launch or 0, 2 * chip.delays.lut * module.clocked))
