"""How to build a design, as a file that `explore` writes and `build` reads."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from hwgen.compiler.accelerating import Accelerator
from hwgen.compiler.streaming import Streamed, streamed
from hwgen.errors import InputError
from hwgen.lang import Design
from hwgen.lang.modules import Routing, routing, use, use_within, with_routing

_FORMAT = 2
"""A file that needs nothing of this format keeps the first, which an earlier hwgen reads."""
_FIRST_FIELDS = {"target", "clock_mhz", "parameters", "use"}
Interval = int | Literal["auto"]
Maker = Callable[[Mapping[str, str]], Design]
"""Makes a design from the texts of its parameters."""


@dataclass(frozen=True)
class Choices:
    target: str
    clock_mhz: float | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    """As `-p` takes them."""
    use: Mapping[str, str] = field(default_factory=dict)
    interval: Interval | None = None
    """None leaves the design as it is."""
    wide_luts: bool = True
    seed: int | None = None
    stretches: tuple[tuple[float, float], ...] = ()
    """Those of a pipeline that was settled by routing."""

    @property
    def label(self) -> str:
        parts = [*self.parameters.items(), *self.use.items()]
        words = [f"{name}={value}" for name, value in parts] or ["reference"]
        words += [f"interval={self.interval}"] * (self.interval is not None)
        return " ".join(words + ["no-wide-luts"] * (not self.wide_luts))

    def describe(self) -> str:
        clock = self.clock_mhz
        return self.label + (f", pipelined for {clock:g} MHz" if clock else "")

    def applied_to(self, design: Design) -> Design:
        """The design, which has the parameters already, with the other choices made."""
        design = with_choices(with_interval(design, self.interval), self.use)
        if not self.stretches:
            return design
        tools = None, self.seed, self.wide_luts
        return with_routing(design, Routing(self.target, self.clock_mhz, self.stretches, *tools))

    def as_routed_in(self, design: Design) -> Choices:
        """With the pipeline that the design is held to, if any."""
        held = routing(design)
        return replace(self, seed=held.seed, stretches=held.stretches) if held else self

    def as_json(self) -> dict[str, Any]:
        """The first format's fields, and those of the others that are set."""
        usual = asdict(Choices(self.target))
        return {k: v for k, v in asdict(self).items() if k in _FIRST_FIELDS or v != usual[k]}

    def text(self) -> str:
        fields = self.as_json()
        version = 1 if fields.keys() == _FIRST_FIELDS else _FORMAT
        return json.dumps({"format": version, **fields}, indent=2) + "\n"


def with_interval(design: Design, interval: Interval | None) -> Design:
    """Sets that of a streamed design, or of the one in an accelerator. Any other is streamed."""
    if interval is None:
        return design
    if isinstance(design, Accelerator):
        return replace(design, design=with_interval(design.design, interval))
    given: dict[str, Any] = {"interval": interval}
    return replace(design, **given) if isinstance(design, Streamed) else streamed(design, **given)


def with_choices(design: Design, uses: Mapping[str, str]) -> Design:
    """Holds every module of each named class, the design itself included, to an implementation."""
    if (own := uses.get(type(design).__name__)) is not None:
        design = use(design, own)
    return use_within(design, uses) if uses else design


def read_choices(path: Path) -> Choices:
    hint = "`hwgen explore --goal` writes one"
    try:
        match json.loads(path.read_bytes()):
            case {"format": int(version)} if version > _FORMAT:
                raise InputError(f"{path} has the later format {version}", hint="upgrade hwgen")
            case {
                "format": 1 | 2,
                "target": str(target),
                "clock_mhz": None | int() | float() as clock,
                "parameters": dict(parameters),
                "use": dict(use),
                **rest,
            } if later := _later_fields(rest):
                return Choices(target, clock, _texts(parameters), _texts(use), *later)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", hint=hint) from None
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}", hint=hint) from None
    raise InputError(f"{path} is not a file of choices", hint=hint)


def _later_fields(given: Mapping[Any, Any]) -> tuple[Any, ...]:
    """Those that the second format adds, or none if one is wrong."""
    match {"interval": None, "wide_luts": True, "seed": None, "stretches": []} | dict(given):
        case {
            "interval": None | int() | "auto" as interval,
            "wide_luts": bool(wide_luts),
            "seed": None | int() as seed,
            "stretches": list(pairs),
        } if all(map(_is_stretch, pairs)):
            return interval, wide_luts, seed, tuple(map(tuple, pairs))
    return ()


def _is_stretch(pair: object) -> bool:
    match pair:
        case [int() | float(), int() | float() as stretch]:
            return 0 < stretch < 100
    return False


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    """A file that was edited by hand may have 8 for "8"."""
    return {name: str(value).strip() for name, value in values.items()}
