"""Runs the sections named on the command line, or all, and prints their tables as Markdown."""

from __future__ import annotations

import argparse
import importlib
import pkgutil

import benchmarks
from benchmarks import cases, page


def main() -> None:
    names = [found.name for found in pkgutil.iter_modules(benchmarks.__path__)]
    modules = {
        name: importlib.import_module(f"benchmarks.{name}") for name in names if name[0] != "_"
    }
    sections = {name: module for name, module in modules.items() if hasattr(module, "tables")}
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{n:14}{(m.__doc__ or '').splitlines()[0]}" for n, m in sections.items()),
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default, all")
    parser.add_argument("--only", default="", metavar="TEXT", help="designs whose name has this")
    parser.add_argument(
        "--update",
        action="store_true",
        help="rewrite the tables and the chart of docs/performance.md",
    )
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in sections:
            parser.error(f"there is no section {name!r}; choose from {', '.join(sections)}")
    if arguments.update and arguments.only:
        parser.error("--update needs every design, so leave out --only")
    cases.CASES[:] = [case for case in cases.CASES if arguments.only.lower() in case.name.lower()]
    for name in arguments.sections or (page.sections() if arguments.update else sections):
        tables = []
        for table in sections[name].tables():
            print(table, end="\n\n", flush=True)
            tables.append(table)
        if arguments.update:
            page.update(name, tables)


if __name__ == "__main__":
    main()
