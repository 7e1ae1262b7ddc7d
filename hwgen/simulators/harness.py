"""The Verilog around a design that clocks it, and streams its vectors from and to files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hwgen.ir import Field, Node, Port
from hwgen.verilog import Verilog

TOP = "hwgen_harness"
OUTPUTS = "outputs.bin"
"""For each cycle, the output ports' rows in 32-bit words, each followed by its X bits."""
FAILURES = "failures.txt"
"""A line for each failure: the check's number, the lane and the clock cycle."""
_WIDEST_WRITE = 4096

_TEMPLATE = """\
`timescale 1ns/1ps
module {top};
  integer lane /* verilator public_flat_rw */ = 0;
  integer requested /* verilator public_flat_rw */ = 0;
  integer finished /* verilator public_flat_rw */ = 0;
  integer inputs, outputs, failures;
  reg [63:0] cycle = 0, cycles, skipped, done;
  reg [{row}:0] row;
  reg [{sampled}:0] sampled = 0;
  reg [{history}:0] resets = '1;
  reg clk = 0, rst = {wake};
{declarations}
  {dut} dut({connections});
  initial begin
    if (rst) begin
      #5 clk = 1;
      #5 clk = 0;
    end
    forever begin
      @(requested);
      if (requested > finished) begin
        inputs = $fopen($sformatf("inputs_%0d.bin", lane), "rb");
        outputs = $fopen("{outputs}", "ab");
        failures = $fopen("{failures}", "a");
        if ($fread(cycles, inputs) + $fread(skipped, inputs) != 16) $fatal(1, "no inputs");
        for (done = 0; done < cycles; done = done + 1) begin
          if ($fread(row, inputs) != 0) begin
{drive}
          end
          resets = {{resets, rst}};
          #5;
          if (done >= skipped) begin
{sample}
          end
{checks}
          clk = 1;
          #5 clk = 0;
          cycle = cycle + 1;
        end
        $fclose(inputs);
        $fclose(outputs);
        $fclose(failures);
        $fflush();
        finished = requested;
      end
    end
  end
endmodule
"""


class Check(NamedTuple):
    """One instance of a requirement."""

    wire: str
    """The path to the wire that is low when it fails."""
    node: Node
    """With the latency that it has in the whole design."""
    knows_reset: bool
    """Whether the wire is high under reset. No `rst` reaches one in a stand-in without that pin."""


def checks_of(verilog: Verilog) -> list[Check]:
    if not any(module.checks for module in verilog.modules):
        return []
    checks: list[Check] = []
    without_reset: tuple[str, ...] = () if verilog.top.clocked else ("",)
    for path, module, latency in verilog.top.walk(models=True):
        extern = module.netlist.extern
        if module.model and extern and not (extern.clock and (extern.reset or extern.reset_n)):
            without_reset += (f"{path}.",)
        for wire, node in module.checks.items():
            attr = node.attr._replace(latency=latency + node.attr.latency)
            knows_reset = not f"{path}.".startswith(without_reset)
            checks.append(Check(f"dut{path}.{wire}", node._replace(attr=attr), knows_reset))
    return checks


def header(cycles: int, skipped: int) -> bytes:
    """What starts a lane's input file: the cycles to run, and how many of them not to sample.

    Its rows follow, highest byte first: the reset, then the ports. The last row is held.
    """
    return cycles.to_bytes(8, "big") + skipped.to_bytes(8, "big")


def words(ports: Sequence[Port]) -> int:
    return -(-sum(port.size for port in ports) // 4)


def _fields(ports: Sequence[Port], prefix: str) -> Iterator[tuple[str, Field, int]]:
    """Each field that has bits, with its port's variable and its lowest bit in a row."""
    low = 0
    for number, port in enumerate(ports):
        for field in port.fields:
            if field.width:
                yield f"{prefix}{number}", field, low
            low += 8 * field.size


def _lines(indent: int, lines: Sequence[str]) -> str:
    return "\n".join(" " * indent + line for line in lines)


def harness(verilog: Verilog, checks: Sequence[Check]) -> str:
    top, netlist = verilog.top, verilog.top.netlist
    inputs = {f"in{n}": port for n, port in enumerate(netlist.inputs) if port.width}
    outputs = {f"out{n}": port for n, port in enumerate(netlist.outputs) if port.width}
    declarations = [f"reg [{p.width - 1}:0] {v} = 0, next_{v};" for v, p in inputs.items()]
    declarations += [f"wire [{p.width - 1}:0] {v};" for v, p in outputs.items()]
    connections = [".clk(clk)", ".rst(rst)"] if top.clocked else []
    connections += [f".{top.ports[p.name]}({v})" for v, p in (inputs | outputs).items()]

    reset_bit = 8 * sum(port.size for port in netlist.inputs)
    drive = [
        f"next_{variable}[{f.lsb} +: {f.width}] = row[{low} +: {f.width}];"
        for variable, f, low in _fields(netlist.inputs, "in")
    ]
    drive += [
        f"rst = row[{reset_bit}];",
        *(f"{variable} = next_{variable};" for variable in inputs),
    ]

    bits = 32 * words(netlist.outputs)
    sample = [
        f"sampled[{low} +: {8 * f.size}] = "
        f"{'$signed' if f.signed else '$unsigned'}({variable}[{f.lsb} +: {f.width}]);"
        for variable, f, low in _fields(netlist.outputs, "out")
    ]
    for low in range(0, bits, _WIDEST_WRITE):
        sample.append(
            f'$fwrite(outputs, "%z", sampled[{low} +: {min(bits - low, _WIDEST_WRITE)}]);'
        )

    tests = [
        f"if ({check.wire} === 1'b0{'' if check.knows_reset else f' && !resets[{latency}]'}) "
        f'$fwrite(failures, "{number} %0d %0d\\n", lane, cycle);'
        for number, check in enumerate(checks)
        for latency in [check.node.attr.latency]
    ]
    # An extern's own Verilog may have no power-up values, so one with a reset is reset first.
    externs = [module.netlist.extern for module in verilog.modules if module.netlist.extern]
    wake = any(extern.files and (extern.reset or extern.reset_n) for extern in externs)
    return _TEMPLATE.format(
        top=TOP,
        dut=top.name,
        outputs=OUTPUTS,
        failures=FAILURES,
        wake=int(wake),
        row=reset_bit + 7,
        sampled=max(bits, 1) - 1,
        history=max([check.node.attr.latency for check in checks], default=0),
        declarations=_lines(2, declarations),
        connections=", ".join(connections),
        drive=_lines(12, drive),
        sample=_lines(12, sample),
        checks=_lines(10, tests),
    )
