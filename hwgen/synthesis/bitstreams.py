"""A bitstream for a board, by Yosys, nextpnr and the family's packer."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from hwgen.errors import InputError, ToolError, here, suggest
from hwgen.lang import Design
from hwgen.synthesis.jobs import Job, prepare
from hwgen.synthesis.nextpnr import Placement, checked_seed
from hwgen.synthesis.pins import Pins
from hwgen.synthesis.results import Report
from hwgen.synthesis.routing import fewest_stages, finish, once
from hwgen.targets import FAMILIES, Placer, family_of
from hwgen.tools.files import Record, publish
from hwgen.verilog.building import default_directory
from hwgen.verilog.constraints import Constraints
from hwgen.verilog.crossings import clock_rates

RECORD = "bitstream.json"


@dataclass(frozen=True)
class Bitstream:
    """What `bitstream` made.

    Attributes:
        file: The bitstream. None if a clock is missed, since it would not work.
        report: The area and each clock's rate, as they are in that bitstream.
    """

    file: Path | None
    report: Report

    @property
    def met(self) -> bool | None:
        """Whether every clock is met. None if all that was timed is, but some was not."""
        return self.report.met


def bitstream(
    design: Design,
    *,
    target: str,
    pins: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    clock_mhz: float | None = None,
    device: str | None = None,
    package: str | None = None,
    speed: int | str | None = None,
    route: bool = False,
    seed: int = 1,
    wide_luts: bool = True,
    allow_unused_pins: bool = False,
) -> Bitstream:
    """Synthesises, places, routes and packs a design for an ECP5 or an iCE40 board.

    Each clock needs a rate: from its domain, from `clock_mhz` or from the file of pins. If two of
    them give one, it must reach the higher.

    Args:
        design: An instance of a `@module` class.
        target: `"fpga.ecp5"` or `"fpga.ice40"`, or a name below one.
        pins: An LPF file for an ECP5, or a PCF file for an iCE40. It is only read.
        out: The folder to write into. The default is `build/<Top>/<target>.bitstream`.
        clock_mhz: A clock rate to pipeline for. With several domains, it is the first one's.
        device: The size of chip, such as `"85k"` or `"hx1k"`. By default, `"25k"` or `"up5k"`.
        package: The chip's package, such as `"CABGA256"`. By default, the device's usual one.
        speed: An ECP5's speed grade: 6, 7 or 8. By default, the slowest that the device has.
        route: Whether to settle the pipeline by placing and routing with these pins: the fewest
            stages that meet the clocks, over three seeds.
        seed: The seed of the placement. Another may meet a clock that this one narrowly misses.
        wide_luts: Whether Yosys may join an ECP5's LUTs into wider ones, as in `report`.
        allow_unused_pins: Whether the file may name ports that the design does not have.

    Raises:
        InputError: A port has no pin, a pin is unknown, a clock has no rate, or one of your files
            is in the way.
        ToolError: A tool is missing or failed, or the design does not fit.

    Example:
        >>> import pathlib, tempfile
        >>> from hwgen import Bit, Input, Output, delay, module, reference
        >>> @module
        ... class Echo:
        ...     button = Input(Bit)
        ...     led = Output(Bit)
        ...     @reference
        ...     def definition(self):
        ...         self.led.drive(delay(self.button, 2))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     pins = pathlib.Path(folder, "board.pcf")
        ...     sites = {"clk": 35, "rst": 10, "button": 20, "led": 11}
        ...     _ = pins.write_text("".join(f"set_io {p} {n}\\n" for p, n in sites.items()))
        ...     made = bitstream(Echo(), target="fpga.ice40", pins=pins, clock_mhz=12, out=folder)
        >>> made.file.name, made.met
        ('Echo.bin', True)
    """
    family = family_of(target)
    if not (placer := family.placer):
        raise InputError(
            f"hwgen cannot make a bitstream for the target {target!r}",
            hint=f"choose {' or '.join(name for name, f in FAMILIES.items() if f.placer)}; "
            "for other tools, use hwgen build",
            where=here(),
        )
    if not isinstance(pins, str | os.PathLike):
        raise InputError(f"pins is the path of a file, not {pins!r}", where=here())
    seed = 1 if seed is None else checked_seed(seed) or 0
    device, part, options = _part(placer, device, package, speed)
    board = Pins(Path(pins), family.constraints[0])

    def ready(design: Design, stretch: float = 1) -> Job:
        job = prepare(design, target, clock_mhz, None, True, wide_luts=wide_luts, stretch=stretch)
        board.check(job.verilog.top, allow_unused_pins)
        job = _with_rates(job, board)
        timing = Constraints(job.verilog, family)
        timing.rates = clock_rates(job.domains) if job.verilog.top.clocked else {}
        file = board.suffix, f"{board.text}\n{timing.text(board.suffix)}"
        fastest = max(domain.mhz or 1 for domain in job.domains)
        job = job._replace(placement=Placement(placer, part, fastest, options, file, int(seed)))
        if device in placer.packer.without_dsps:
            job = job._replace(commands=job.commands.replace(" -dsp", ""))
        return job

    try:
        search = fewest_stages(design, ready) if route else once(design, ready(design))
        *_, found, report = finish(search)
    except ToolError as error:
        raise _explained(error, board, part) from None

    folder = Path(out if out is not None else default_directory(report.top, f"{target}.bitstream"))
    file = None if report.met is False else folder.absolute() / (report.top + placer.packer.suffix)
    facts = {**report.as_json(), "file": file and file.name}
    files = {file.name: found.bitstream} if file else {}
    publish(folder, files, what="the bitstream", record=Record(RECORD, facts))
    return Bitstream(file, report)


def _part(
    placer: Placer, device: str | None, package: str | None, speed: int | str | None
) -> tuple[str, str, tuple[str, ...]]:
    """The device, the whole part in words, and nextpnr's options for it."""
    packer, family = placer.packer, placer.architecture
    device = str(device or next(iter(packer.devices))).lower()
    if device not in packer.devices:
        hint = suggest(device, packer.devices)
        raise InputError(f"there is no {family} device {device!r}", hint=hint, where=here())
    speeds = packer.speeds[-1:] if device.startswith("um5g") else packer.speeds
    if speed is not None and str(speed) not in speeds:
        raise InputError(
            f"the {family} {device} has no speed grade {speed}",
            hint=f"choose from {', '.join(speeds)}" if speeds else "leave it out",
            where=here(),
        )
    usual = packer.devices[device]
    package = str(package or usual).upper() if usual.isupper() else str(package or usual).lower()
    if not re.fullmatch(r"\w+", package, re.ASCII):
        hint = f"write it as nextpnr does, such as {usual}"
        raise InputError(f"{package!r} is not the name of a package", hint=hint, where=here())
    options = f"--{device}", "--package", package
    if not speeds:
        return device, f"{device} in {package}", options
    grade = str(speed or speeds[0])
    return device, f"{device}-{grade} in {package}", (*options, "--speed", grade)


def _with_rates(job: Job, board: Pins) -> Job:
    """With the board's rate for each clock, where that is higher than the design's."""
    if not job.verilog.top.clocked:
        return job
    rates = {
        pin: max(mhz or 0, board.rates.get(pin, 0)) for pin, mhz in clock_rates(job.domains).items()
    }
    for pin, mhz in rates.items():
        if not mhz > 0:
            raise InputError(
                f"the clock {pin} has no rate, so nothing could tell whether it is met",
                hint=f"give it with --clock or Domain(mhz=...), or in {board.path}",
                where=here(),
            )
    return job._replace(domains=tuple(d._replace(mhz=rates[d.clock or ""]) for d in job.domains))


def _explained(error: ToolError, board: Pins, part: str) -> Exception:
    """The user's own mistake, where nextpnr found one in the pins or the package."""
    if re.search("Unsupported package", error.message):
        return InputError(f"there is no {part}", hint="check --package", where=here())
    found = re.search(
        r"constrained to pin '(.*?)', which does not|a pin named '(.*?)'", error.message
    )
    for one in board.assignments if found else ():
        if found and one.site in found.groups():
            return InputError(
                f"the {part} has no pin {one.site}",
                hint="check the pin's name, and --device and --package",
                where=one.where,
            )
    return error
