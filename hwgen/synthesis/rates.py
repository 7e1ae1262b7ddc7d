"""A design's clock rates from what the tools found, and all that they leave out or assume."""

from __future__ import annotations

from typing import NamedTuple

from hwgen.ir import Netlist
from hwgen.passes.pipelining.clock import chip_of
from hwgen.passes.pipelining.timing import Chip, Cost
from hwgen.synthesis.measuring import NO_CLOCK, Measurement
from hwgen.synthesis.nextpnr import Placement
from hwgen.synthesis.tracing import Step, Tracer
from hwgen.synthesis.yosys import black_boxes, resources
from hwgen.targets.delays import GATE_LEVEL, REGISTER_LEVELS
from hwgen.verilog import Verilog
from hwgen.verilog.crossings import clock_rates

_GROUND = "$PACKER_GND_NET"
"""What nextpnr takes for the clock of a DSP block that has no registers."""
_BY_TABLE = "from hwgen's table of delays"


class Slowest(NamedTuple):
    """The slowest path of a clock, or between two."""

    period: float | None
    """The shortest that it allows, in picoseconds. None if there is no such path."""
    method: str
    estimated: bool
    steps: tuple[Step, ...] = ()
    is_traced: bool = False
    """Whether the steps are those of nextpnr's path."""
    loop: str = ""
    """The registers of the feedback loop that the steps run along, if they do."""


def chip_for(netlist: Netlist, target: str) -> Chip:
    """The target's costs, with those of the design's instances of the family's DSP primitive."""
    chip = chip_of(target)
    dsp, delays = chip.family.dsp, chip.delays
    product = delays.multiply(16)
    for module in netlist.modules(models=False):
        if dsp and module.extern and module.name == dsp.primitive and not module.extern.files:
            if module.latency > 1:
                delay = delays.dsp_setup if dsp.registers_operands else product
            else:
                delay = product + delays.add(sum(dsp.widths))
            registered = Cost(delay, delays.dsp_launch, through=False)
            chip.blocks[module] = registered if module.latency else Cost(delay)
    return chip


class Timing:
    """What limits each clock of a design. The table of delays cannot see inside an extern."""

    def __init__(
        self, verilog: Verilog, chip: Chip, placement: Placement | None, found: Measurement
    ) -> None:
        self.chip, self.placement, self.found = chip, placement, found
        self.tracer = Tracer(verilog, chip)
        self.clocks = list(clock_rates(self.tracer.domains))
        family = chip.family
        self.has_dsps = bool(resources(family, found.cells).get("dsps"))
        self.uses_table = bool(family.lut_inputs)
        self.untimed: list[str] = []
        """The logic that nothing timed."""
        self.notes: list[str] = []
        if placement:
            self.uses_table = self.has_dsps and not placement.placer.times_through_dsps
            self._note_placement(placement)
        self._note_blocks(verilog.top.netlist)

    def slowest(self, source: str, sink: str) -> Slowest:
        """From one clock pin to another, or to itself."""
        # A clock that an extern makes for itself may be as fast as any of the design's.
        paths = [
            path
            for path in self.found.paths
            if (path.source, path.sink) == (source, sink)
            or (source == sink and path.source == path.sink not in (*self.clocks, NO_CLOCK))
        ]
        path = max(paths, key=lambda path: path.period, default=None)
        period, by_table = path and path.period, self.tracer.trace(source, sink)
        steps, loop = (by_table.steps, by_table.loop) if by_table else ((), "")
        if self.placement:
            method = f"placed and routed by nextpnr on the {self.placement.part}"
            found = Slowest(period, method, False)
            if path and (traced := self.tracer.trace(source, sink, path.starts, path.passes)):
                found = found._replace(steps=traced.steps, is_traced=traced.found, loop=traced.loop)
        elif self.uses_table:
            found = Slowest(None, _BY_TABLE, True)
        else:
            method = (
                f"from {path.levels if path else 0} gate levels, and {REGISTER_LEVELS} for a "
                f"register, at a nominal {GATE_LEVEL} ps each"
            )
            found = Slowest(period, method, True, steps, loop=loop)
        estimates: list[tuple[float, str]] = []
        if by_table and self.uses_table:
            estimates.append((by_table.period, _BY_TABLE))
        if self.has_dsps and source == sink and source in self.tracer.clocks_with_products():
            estimates.append((self._dsp_period(), "for the inside of a DSP block"))
        for period, method in estimates:
            if period > (found.period or 0):
                found = Slowest(period, method, True, steps, loop=loop * (method == _BY_TABLE))
        return found

    def _dsp_period(self) -> float:
        dsp, delays = self.chip.family.dsp, self.chip.delays
        assumed = dsp and dsp.assumed_mhz
        return 1e6 / assumed if assumed else delays.dsp_inside + delays.register

    def _note_placement(self, placement: Placement) -> None:
        at_pins = []
        for source, sink, period, *_ in sorted(self.found.paths):
            if placement.pins and NO_CLOCK in (source, sink):
                at_pins.append(period / 1000)
            elif self.uses_table and _GROUND in source + sink:
                continue
            elif source != sink and not {source, sink} <= set(self.clocks):
                self.untimed.append(f"paths from the clock {source} to {sink}")
        self.untimed = list(dict.fromkeys(self.untimed))
        if at_pins:
            self.notes.append(
                "the paths from and to the pins depend on the board, and are not part of any "
                f"rate: the longest takes {max(at_pins):.1f} ns"
            )
        if self.uses_table:
            self.notes.append(
                "nextpnr times no path through a DSP block, so the rate is the lower of its "
                "figure and that of hwgen's table of delays"
            )

    def _note_blocks(self, netlist: Netlist) -> None:
        family, blocks = self.chip.family, self.chip.blocks
        if self.has_dsps:
            self.notes.append(
                "no tool times the inside of a registered DSP block: "
                f"{1e6 / self._dsp_period():.0f} MHz is assumed"
            )
        opaque = black_boxes(family, self.found.cells)
        if self.uses_table:
            externs = [module for module in netlist.modules(models=False) if module.extern]
            opaque += [module.name for module in externs if module not in blocks]
            if family.dsp and any(m.name == family.dsp.primitive and m in blocks for m in externs):
                self.notes.append(
                    f"{family.dsp.primitive} is timed as a multiplier and an adder, "
                    "with the registers that its latency declares"
                )
        self.untimed += [f"the inside of {name}" for name in sorted(set(opaque))]
