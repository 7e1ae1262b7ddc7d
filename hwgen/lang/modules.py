"""The decorators that turn a class into a module, and what they record about it."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar, dataclass_transform, overload

from hwgen.errors import DesignError, Location, here, suggest
from hwgen.ir import Netlist
from hwgen.lang.body import count_of
from hwgen.lang.parameters import freeze, identity, summary
from hwgen.lang.ports import PortDeclaration

C = TypeVar("C", bound=type)
D = TypeVar("D")
F = TypeVar("F", bound=Callable[..., Any])
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

REFERENCE = "reference"


@dataclass(frozen=True)
class Implementation:
    """A body of a module. The reference is one too."""

    name: str
    body: Callable[[Any], object]
    targets: tuple[str, ...] = ()
    when: Callable[[Any], bool] | None = None
    latency: int | Callable[[Any], int] = 0
    where: Location | None = None


@dataclass(frozen=True)
class ExternDeclaration:
    name: str | None
    files: tuple[Path, ...]
    pins: Mapping[str, str | None]
    parameters: Callable[[Any], Mapping[str, Any]] | None
    tied: Callable[[Any], Mapping[str, Any]] | Mapping[str, Any]


@dataclass
class Declaration:
    """What a module's class says."""

    ports: list[PortDeclaration]
    reference: Implementation | None
    implementations: list[Implementation]
    latency: int | Callable[[Any], int] | None
    extern: ExternDeclaration | None
    doc: str
    where: Location | None = field(default_factory=here)
    netlist: Netlist | None = None
    """What a ready-made design compiles to."""


class _BadCall(DesignError, TypeError):
    """A wrong call of a module's class, which for any other dataclass is a TypeError."""


def declaration(design: Any) -> Declaration:
    found: Declaration | None = vars(type(design)).get("_hwgen")
    if found is None:
        hint = "decorate its class with @module"
        if isinstance(design, type):
            hint = f"call the class to get one: {design.__name__}()"
        raise DesignError(f"{design!r} is not a design", hint=hint)
    return found


def reference(method: F) -> F:
    """Marks the method that says what the module computes."""
    vars(method)["_hwgen_body"] = Implementation(REFERENCE, method, where=here())
    return method


@overload
def implementation(method: F, /) -> F: ...
@overload
def implementation(
    *targets: str,
    when: Callable[[Any], bool] | None = None,
    latency: int | Callable[[Any], int] = 0,
    of: type | None = None,
) -> Callable[[F], F]: ...
def implementation(*targets: Any, when: Any = None, latency: Any = 0, of: Any = None) -> Any:
    """Marks a method that says how to compute the reference's values on some targets."""
    if len(targets) == 1 and callable(targets[0]):
        return implementation()(targets[0])
    for target in targets:
        if not isinstance(target, str) or not all(
            p.replace("-", "_").isidentifier() for p in target.split(".")
        ):
            raise DesignError(f"{target!r} is not a target", hint='use a dotted name: "fpga.xc7"')

    def mark(method: F) -> F:
        made = Implementation(method.__name__, method, targets, when, latency, here())
        taken = [REFERENCE]
        if of is not None:
            if "_hwgen" not in getattr(of, "__dict__", ()) or of._hwgen.extern:
                raise DesignError(f"{of!r} is not a @module class", hint="pass the class itself")
            taken += [other.name for other in of._hwgen.implementations]
        if made.name in taken:
            raise DesignError(f"the name {made.name!r} is taken", hint="rename this implementation")
        if of is None:
            vars(method)["_hwgen_body"] = made
        else:
            of._hwgen.implementations.append(made)
        return method

    return mark


@overload
def module(cls: C, /) -> C: ...
@overload
def module(*, latency: int | Callable[[Any], int] | None = None) -> Callable[[C], C]: ...
@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def module(cls: Any = None, /, *, latency: Any = None) -> Any:
    """Makes a class a module: a frozen, keyword-only dataclass of parameters, with ports."""
    declare = partial(_declare, latency=latency, extern=None)
    return declare if cls is None else declare(cls)


@overload
def externmodule(cls: C, /) -> C: ...
@overload
def externmodule(
    name: str | None = None,
    verilog: Files = (),
    latency: int | Callable[[Any], int] = 0,
    clock: str | None = None,
    reset: str | None = None,
    reset_n: str | None = None,
    enable: str | None = None,
    parameters: Callable[[Any], Mapping[str, Any]] | None = None,
    tied: Callable[[Any], Mapping[str, Any]] | Mapping[str, Any] | None = None,
) -> Callable[[C], C]: ...
@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def externmodule(
    name: Any = None,
    verilog: Any = (),
    latency: Any = 0,
    clock: Any = None,
    reset: Any = None,
    reset_n: Any = None,
    enable: Any = None,
    parameters: Any = None,
    tied: Any = None,
) -> Any:
    """Makes a class a block that hwgen instantiates and does not generate."""
    if isinstance(name, type):
        return externmodule()(name)
    where = here()
    folder = Path(where.file).absolute().parent if where else Path.cwd()
    files = [verilog] if isinstance(verilog, str | os.PathLike) else verilog
    pins = {"clock": clock, "reset": reset, "reset_n": reset_n, "enable": enable}
    extern = ExternDeclaration(
        name, tuple(folder / file for file in files), pins, parameters, tied or {}
    )
    return partial(_declare, latency=latency, extern=extern)


def _declare(cls: Any, latency: Any, extern: ExternDeclaration | None) -> Any:
    members = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
    ports = [value for value in members.values() if isinstance(value, PortDeclaration)]
    bodies = [
        vars(v)["_hwgen_body"]
        for v in members.values()
        if inspect.isfunction(v) and "_hwgen_body" in vars(v)
    ]
    references = [body for body in bodies if body.name == REFERENCE]
    references = [
        r for r in references if any(r.body is own for own in vars(cls).values())
    ] or references[-1:]
    implementations = [body for body in bodies if body.name != REFERENCE]
    if len(references) > 1 or not (references or extern):
        raise DesignError(
            f"{cls.__name__} has {len(references)} @reference methods, and needs exactly one",
            hint="@reference says what it computes; any other way is an @implementation",
        )
    if extern and implementations:
        raise DesignError(
            f"{cls.__name__} is an extern, so it has no implementations",
            hint="instantiate it from an @implementation of a @module",
            where=implementations[0].where,
        )
    doc = inspect.cleandoc(cls.__doc__ or "")
    cls._hwgen = Declaration(
        ports, next(iter(references), None), implementations, latency, extern, doc
    )
    _make_value(cls)
    return cls


def _make_value(cls: Any) -> None:
    """Makes the class a dataclass whose instances are plain values."""
    annotations = inspect.get_annotations(cls)
    for name in list(annotations):
        default = vars(cls).get(name)
        if isinstance(default, PortDeclaration):
            del annotations[name]
        elif not isinstance(default, Hashable) and "ClassVar" not in str(annotations[name]):
            frozen = freeze(default, f"{cls.__name__}.{name}")
            setattr(cls, name, field(default_factory=partial(copy.copy, frozen)))
    cls.__annotations__ = annotations
    dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    generated, frozen_setattr = cls.__init__, cls.__setattr__
    fields = [f for f in dataclasses.fields(cls) if f.init]

    @wraps(generated)
    def init(self: Any, *args: Any, **given: Any) -> None:
        _check_arguments(cls, fields, args, given)
        defaults = {f.name: _default(f) for f in fields if f.name not in given}
        named = {**defaults, **given}.items()
        generated(self, **{name: freeze(v, f"{cls.__name__}.{name}") for name, v in named})

    def set_attribute(self: Any, name: str, value: Any) -> None:
        if isinstance(getattr(cls, name, None), PortDeclaration):
            raise DesignError("a port is not assigned to", hint=f"write self.{name}.drive(value)")
        frozen_setattr(self, name, value)

    cls.__init__, cls.__setattr__ = init, set_attribute
    cls.__eq__ = lambda self, other: type(other) is type(self) and _key(self) == _key(other)
    cls.__hash__ = lambda self: hash(_key(self))
    cls.__getstate__ = lambda self: {k: v for k, v in vars(self).items() if k != "_identity"}
    cls.__setstate__ = _restore
    if "__repr__" not in vars(cls):
        cls.__repr__ = _repr


def _restore(design: Any, state: dict[str, Any]) -> None:
    """Unpickles. An array comes out of a pickle writeable, so it is frozen again."""
    vars(design).update(state)
    vars(design).update(freeze(parameters_of(design), type(design).__name__))


def _default(parameter: dataclasses.Field[Any]) -> Any:
    factory = parameter.default_factory
    return parameter.default if factory is dataclasses.MISSING else factory()


def _check_arguments(
    cls: Any, fields: list[dataclasses.Field[Any]], args: tuple[Any, ...], given: dict[str, Any]
) -> None:
    names = [f.name for f in fields]
    if args:
        example = f"{cls.__name__}({', '.join(f'{name}=...' for name in names)})"
        raise _BadCall(f"{cls.__name__} takes its parameters by name", hint=example)
    for name in given:
        if name not in names:
            hint = suggest(name, names)
            if any(port.name == name for port in cls._hwgen.ports):
                hint = f"it is a port: instance({cls.__name__}(), {name}=...)"
            elif hasattr(cls, name):
                hint = f"only an annotated field is one, as in `{name}: int = ...`"
            raise _BadCall(f"{cls.__name__} has no parameter {name!r}", hint=hint)
    for f in fields:
        if f.name not in given and f.default is f.default_factory is dataclasses.MISSING:
            raise _BadCall(
                f"{cls.__name__} needs the parameter {f.name!r}",
                hint=f"pass {f.name}=..., or on the command line -p {f.name}=...",
            )


def parameters_of(design: Any) -> dict[str, Any]:
    return {f.name: getattr(design, f.name) for f in dataclasses.fields(design) if f.init}


def _key(design: Any) -> tuple[Any, ...]:
    if "_identity" not in vars(design):
        values = freeze(tuple(parameters_of(design).values()), type(design).__name__)
        vars(design)["_identity"] = identity(values)
    return type(design), vars(design)["_identity"], held(design), tuple(choices(design).items())


def _repr(design: Any) -> str:
    shown = ", ".join(f"{name}={summary(value)}" for name, value in parameters_of(design).items())
    text = f"{type(design).__name__}({shown})"
    return f"use({text}, {held(design)!r})" if held(design) else text


def cycles(latency: int | Callable[[Any], int], design: Any) -> int:
    """A declared latency, which may be a function of the design."""
    return count_of(latency(design) if callable(latency) else latency, "a latency")


def implementations_of(design: Any) -> list[Implementation]:
    """Those that apply to the design's parameters, the class's own first."""
    return [i for i in declaration(design).implementations if i.when is None or i.when(design)]


def use(design: D, name: str) -> D:
    """The same design, held to one implementation. `"reference"` names the reference."""
    names = [REFERENCE, *(i.name for i in implementations_of(design))]
    if name not in names:
        if any(i.name == name for i in declaration(design).implementations):
            raise DesignError(
                f"the implementation {name!r} does not apply to {design!r}",
                hint=f"its `when` rules these parameters out; choose from {', '.join(names)}",
            )
        raise DesignError(
            f"{type(design).__name__} has no implementation {name!r}", hint=suggest(name, names)
        )
    return _marked(design, _held=name)


def use_within(design: D, by_module: Mapping[str, str]) -> D:
    """The same design, where modules take these implementations, by class name, if they can."""
    return _marked(design, _choices={**choices(design), **by_module})


def released(design: D) -> D:
    """The same design, with no choices made."""
    return _marked(design, _held=None, _choices={})


def _marked(design: D, **marks: Any) -> D:
    marked = object.__new__(type(design))
    vars(marked).update(vars(design), **marks)
    return marked


def held(design: Any) -> str | None:
    return vars(design).get("_held")  # type: ignore[no-any-return]


def choices(design: Any) -> Mapping[str, str]:
    return vars(design).get("_choices", {})  # type: ignore[no-any-return]
