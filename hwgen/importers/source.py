"""Some Verilog, and how to read it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from hwgen.ir import Extern
from hwgen.syntax.text import Parameter, Verbatim, literal


class Aggregate(Verbatim):
    """The value of a struct or an array, which keeps its parts."""

    parts: dict[str, Parameter] | list[Parameter]

    @classmethod
    def of(cls, parts: dict[str, Parameter] | list[Parameter]) -> Aggregate:
        if isinstance(parts, dict):
            items = [f"{member}: {literal(one)}" for member, one in parts.items()]
        else:
            items = list(map(literal, parts))
        made = cls(f"'{{{', '.join(items)}}}")
        made.parts = parts
        return made


@dataclass(frozen=True)
class Source:
    top: str
    extern: Extern
    includes: tuple[Path, ...] = ()
    simulation: bool = False
    """Whether to read it as a simulator does: without SYNTHESIS, and with `translate_off` parts."""
    working: Path = field(default_factory=Path.cwd)

    @property
    def folders(self) -> list[Path]:
        """Where its headers and memory images may be."""
        own = (file.parent for file in self.extern.files)
        return list(dict.fromkeys([self.working, *own, *self.includes]))
