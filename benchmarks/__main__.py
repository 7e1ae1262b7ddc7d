"""Runs the sections named on the command line, or all, and prints their tables as Markdown."""

from __future__ import annotations

import argparse
import importlib

from benchmarks import page

SECTIONS = {
    "rates": "cycles a second against Verilator",
    "threads": "two cores against one, for hwgen and for Verilator",
    "steps": "`sim.step` against cocotb on Verilator",
    "wide": "wide ports as Python ints",
    "scale": "against a memory copy, NumPy and Amaranth",
    "compilation": "the time to a first result",
    "cores": "importing Ibex, CV32E40P and CVA6, against Verilator's build",
    "growth": "the time and memory to compile processors, up to CVA6",
    "exhaustive": "the rate and memory of an exhaustive check",
    "foreign": "C models against a C loop",
    "generation": "writing Verilog, against PyCDE",
    "simulators": "`hwgen test` against per-cycle cocotb",
    "host": "`connect` against cocotbext-axi",
    "dma": "an accelerator's rate against that of its bus or its kernel",
    "soc": "the example system as a bitstream",
    "gpu": "a GPU against a copy and the host's cores",
    "instructions": "the instructions and registers of GPU code, with no GPU",
    "floats": "float operators against NumPy, and the float units",
    "adders": "constant matrices against da4ml and alkaid",
    "clocks": "placed clock rates",
    "intervals": "what sharing operators saves, and the time to schedule",
    "loops": "placed clock rates of feedback loops, and of modules with streams",
    "library": "placed clock rates and areas of Gemm, Fft and other elements",
    "rules": "what rewrite rules cost in compile time, and save in area",
    "area": "the LUTs and flip-flops of a queue, a float adder and long delays",
    "domains": "two clocks against one",
    "crossings": "long runs of the crossing elements",
    "bugs": "planted bugs that `check` must find",
    "mutants": "faults that `check(mutate=True)` catches or proves harmless",
}
"""Each is a module with `tables()`, imported only if it runs, since it needs its own peers."""


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name:14}{about}" for name, about in SECTIONS.items()),
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default, all")
    parser.add_argument("--only", default="", metavar="TEXT", help="designs whose name has this")
    parser.add_argument(
        "--group", choices=["Stateless", "Clocked", "Imported"], help="one table of `rates`"
    )
    parser.add_argument(
        "--update",
        action="store_true",
        help="rewrite the tables and the chart of docs/performance.md",
    )
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"there is no section {name!r}; choose from {', '.join(SECTIONS)}")
    if arguments.update and arguments.only:
        parser.error("--update needs every design, so leave out --only")
    if arguments.group and arguments.sections != ["rates"]:
        parser.error("--group is for the section `rates` alone")
    if arguments.only or arguments.group:
        from benchmarks.cases import CASES

        named = [case for case in CASES if arguments.only.lower() in case.name.lower()]
        CASES[:] = [case for case in named if arguments.group in (None, case.group)]
    for name in arguments.sections or (page.sections() if arguments.update else SECTIONS):
        tables = []
        for table in importlib.import_module(f"benchmarks.{name}").tables():
            print(table, end="\n\n", flush=True)
            tables.append(table)
        if arguments.update:
            page.update(name, tables, arguments.group)


if __name__ == "__main__":
    main()
