"""An exploration as one HTML page, with a plot, that needs nothing else."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from html import escape

from hwgen.synthesis.explore.points import BLOCK_AREA, area
from hwgen.synthesis.explore.results import Exploration

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 860, 440, 70, 30, 20, 56
_STYLE = """
:root { color-scheme: light dark; --accent: #2a6fdb; --best: #d9480f; --faint: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
svg { width: 100%; font-size: 13px } text { fill: currentColor } line { stroke: var(--faint) }
circle { fill: none; stroke: #888; stroke-width: 1.5; pointer-events: all }
.front circle { fill: var(--accent); stroke: none } .best circle { fill: var(--best); stroke: none }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid var(--faint) }
th:nth-child(-n+3), td:nth-child(-n+3) { text-align: left }
tr.front td:nth-child(2) { color: var(--accent) } tr.best { color: var(--best); font-weight: 600 }
tr:target { background: var(--faint) } pre { white-space: pre-wrap }
"""


def page(found: Exploration) -> str:
    title = escape(f"{found.top} on {found.target}")
    headings, *rows = found.table()
    kinds = [{"best": "best", "yes": "front"}.get(row[0], "other") for row in rows]
    lines = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>',
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>',
        f"<h1>{title}</h1>",
    ]
    if found.goal:
        outcome = (
            f"<b>{escape(found.best.choices.describe())}</b>, in orange"
            if found.best
            else found.outcome
        )
        lines.append(f"<p>The goal is {escape(str(found.goal))}: {outcome}.</p>")
    lines += [
        "<p>Filled points are the Pareto front: no other is as good in clock rate, cycles and "
        "every resource, and better in one. Area is logic cells plus flip-flops, with "
        f"{BLOCK_AREA} for each DSP or RAM block.</p>",
        *_plot(found, kinds),
        "<table><tr><th>#</th>"
        + "".join(f"<th>{escape(text)}</th>" for text in headings)
        + "</tr>",
    ]
    for number, (kind, row) in enumerate(zip(kinds, rows), 1):
        cells = "".join(f"<td>{escape(text)}</td>" for text in (str(number), *row))
        lines.append(f'<tr id="point{number}" class="{kind}">{cells}</tr>')
    lines += ["</table>", *(f"<p>{escape(note)}</p>" for note in found.notes)]
    for point in (point for point in found.points if point.cause):
        lines.append(f"<h2>{point.status.capitalize()}: {escape(point.choices.describe())}</h2>")
        lines.append(f"<pre>{escape(point.cause or '')}</pre>")
    return "\n".join([*lines, "</html>\n"])


def _axis(most: float, start: float, end: float) -> tuple[list[float], Callable[[float], float]]:
    """Round ticks from zero to past a value, and where a value lies."""
    unit = 10 ** math.floor(math.log10(max(most, 1) / 5))
    step = next(n * unit for n in (1, 2, 5, 10) if n * unit * 6 > most)
    ticks = [n * step for n in range(int(most / step) + 2)]
    return ticks, lambda value: round(start + (end - start) * value / ticks[-1], 1)


def _plot(found: Exploration, kinds: list[str]) -> Iterator[str]:
    measured = [(point, point.report) for point in found.ranked if point.report]
    spots: dict[tuple[int, float], list[int]] = {}
    for index, (_, report) in enumerate(measured):
        if report.fmax_mhz and not report.untimed:
            spots.setdefault((area(report), report.fmax_mhz), []).append(index)
    if not spots:
        return
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM
    areas, x = _axis(max(size for size, _ in spots), _LEFT, right)
    rates, y = _axis(max(mhz for _, mhz in spots), bottom, _TOP)
    yield f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Clock rate against area">'
    for tick in areas:
        yield f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{_TOP}" y2="{bottom}"/>'
        yield f'<text x="{x(tick)}" y="{bottom + 20}" text-anchor="middle">{tick:,g}</text>'
    for tick in rates:
        yield f'<line x1="{_LEFT}" x2="{right}" y1="{y(tick)}" y2="{y(tick)}"/>'
        yield f'<text x="{_LEFT - 8}" y="{y(tick) + 4}" text-anchor="end">{tick:,g}</text>'
    yield f'<text x="{(_LEFT + right) / 2}" y="{_HEIGHT - 8}" text-anchor="middle">Area</text>'
    yield (
        f'<text transform="translate(16 {(_TOP + bottom) / 2}) rotate(-90)" text-anchor="middle">'
        f"Clock rate, MHz{' (estimate)' * found.estimated}</text>"
    )
    for (size, mhz), indices in reversed(spots.items()):
        kind = min((kinds[index] for index in indices), key=["best", "front", "other"].index)
        names = "\n".join(measured[index][0].choices.describe() for index in indices)
        numbers = ", ".join(str(index + 1) for index in indices)
        yield (
            f'<a href="#point{indices[0] + 1}" class="{kind}"><title>{escape(names)}</title>'
            f'<circle cx="{x(size)}" cy="{y(mhz)}" r="5"/>'
            f'<text x="{x(size) + 8}" y="{y(mhz) - 6}">{numbers}</text></a>'
        )
    yield "</svg>"
