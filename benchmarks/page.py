"""Rewriting the tables and the chart of docs/performance.md from a run."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from benchmarks.report import Table, ratio
from hwgen.engines.cpu.machine import host
from hwgen.tools.files import write_atomically

_PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
_SECTION = re.compile(r"(<!-- benchmarks (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_TABLE = re.compile(r"### (.*)\n(?:\n\|.*)+(?:\n\nMeasured on .*)?")
_BAR = re.compile(r"^\| ([^*|][^|]*) \|.*? ([\d.]+)x \|", re.MULTILINE)
"""A design's name and its first ratio. The summaries are in bold."""

_WIDTH, _LEFT, _RIGHT, _ROW = 720, 230, 660, 22
_STYLE = """
text { font: 13px sans-serif; fill: #1f2328; dominant-baseline: middle }
.heading { font-weight: bold } .tick { fill: #59636e; text-anchor: middle }
rect { fill: #2a6fbb } .paper { fill: #fff } line { stroke: #d1d9e0 }
"""


def sections() -> list[str]:
    return [match[2] for match in _SECTION.finditer(_PAGE.read_text())]


def update(section: str, tables: Sequence[Table], group: str | None = None) -> None:
    """Replaces all of a section's tables, or only the one whose title starts with `group`."""

    def replace(match: re.Match[str]) -> str:
        texts = [f"{table}\n\nMeasured on {_processor()}." for table in tables]
        if group and match[2] == section:
            (new,), old = texts, _tables(match[0])
            texts = [new if title.startswith(group) else text for title, text in old.items()]
        body = "".join(f"\n{text}\n" for text in texts)
        return f"{match[1]}{body}\n{match[3]}" if match[2] == section else match[0]

    text = _SECTION.sub(replace, _PAGE.read_text())
    write_atomically(_PAGE, text.encode())
    (rates,) = (match[0] for match in _SECTION.finditer(text) if match[2] == "rates")
    bars = {title: dict(_BAR.findall(table)) for title, table in _tables(rates).items()}
    write_atomically(_PAGE.with_suffix(".svg"), chart(bars).encode())


def _processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else host().name}, with vectors of {host().vector_bits} bits"


def _tables(text: str) -> dict[str, str]:
    return {match[1]: match[0] for match in _TABLE.finditer(text)}


def chart(tables: Mapping[str, Mapping[str, str]]) -> str:
    """A bar for each design's ratio. The scale is logarithmic, and starts at Verilator's rate."""
    decades = math.log10(max(float(value) for bars in tables.values() for value in bars.values()))

    def x(value: float) -> int:
        return _LEFT + round((_RIGHT - _LEFT) * max(math.log10(value), 0) / max(decades, 1))

    title = "Cycles a second against Verilator, on one core"
    marks, y = [f'<text class="heading" x="10" y="{_ROW}">{title}</text>'], _ROW
    for heading, bars in tables.items():
        y += _ROW + 8
        marks.append(f'<text class="heading" x="10" y="{y}">{heading.split(":")[0]}</text>')
        for name, figure in bars.items():
            y, value = y + _ROW, float(figure)
            marks += [
                f'<text x="10" y="{y}">{escape(name.replace("`", ""))}</text>',
                f'<rect x="{_LEFT}" y="{y - 7}" width="{x(value) - _LEFT}" height="14"/>',
                f'<text x="{x(value) + 6}" y="{y}">{ratio(value)}</text>',
            ]
    grid = [
        f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{2 * _ROW}" y2="{y + 14}"/>'
        f'<text class="tick" x="{x(tick)}" y="{y + 26}">{tick}x</text>'
        for tick in (1, 3, 10, 30, 100, 300, 1000)
        if x(tick) <= _RIGHT
    ]
    size = f'width="{_WIDTH}" height="{y + 44}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img"><title>{title}</title>'
    parts = [head, f"<style>{_STYLE}</style>", f'<rect class="paper" {size}/>', *grid, *marks]
    return "\n".join([*parts, "</svg>\n"])
