"""How to build a design, as a file that `explore` writes and `build` reads."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hwgen.errors import InputError
from hwgen.flows.loading import load_design, pairs

_FORMAT = 1


@dataclass(frozen=True)
class Choices:
    target: str
    clock_mhz: float | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    """As `-p` takes them."""
    use: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        parts = [*self.parameters.items(), *self.use.items()]
        return " ".join(f"{name}={value}" for name, value in parts) or "reference"

    def describe(self) -> str:
        clock = self.clock_mhz
        return self.label + (f", pipelined for {clock:g} MHz" if clock else "")

    def text(self) -> str:
        return json.dumps({"format": _FORMAT, **asdict(self)}, indent=2) + "\n"

    def design(self, file: str) -> Any:
        given = (
            [f"{name}={text}" for name, text in m.items()] for m in (self.parameters, self.use)
        )
        return load_design(file, *given)


def settle(
    path: Path | None,
    target: str | None,
    clock_mhz: float | None,
    parameters: Iterable[str] | None,
    uses: Iterable[str] | None,
    usual_target: str = "generic",
) -> Choices:
    """A file's choices, if there is one, under those that the command line gives."""
    stored = _read(path) if path else Choices(usual_target)
    return Choices(
        target or stored.target,
        stored.clock_mhz if clock_mhz is None else clock_mhz,
        {**stored.parameters, **pairs(parameters, "-p")},
        {**stored.use, **pairs(uses, "--use")},
    )


def _read(path: Path) -> Choices:
    hint = "`hwgen explore --goal` writes one"
    try:
        match json.loads(path.read_bytes()):
            case {"format": int(version)} if version > _FORMAT:
                raise InputError(f"{path} has the later format {version}", hint="upgrade hwgen")
            case {
                "format": 1,
                "target": str(target),
                "clock_mhz": None | int() | float() as clock,
                "parameters": dict(parameters),
                "use": dict(use),
            }:
                return Choices(target, clock, parameters, use)
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}", hint=hint) from None
    raise InputError(f"{path} is not a file of choices", hint=hint)
