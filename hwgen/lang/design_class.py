"""Making a module's class a dataclass whose instances are plain values."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

from hwgen.errors import DesignError, suggest
from hwgen.lang.body import active
from hwgen.lang.design import Design
from hwgen.lang.domains import Domain
from hwgen.lang.modules import choices, held, parameters_of, routing, rules_of
from hwgen.lang.parameters import can_change, describe, freeze, identity, snapshot
from hwgen.lang.ports import PortDeclaration


class _BadCall(DesignError, TypeError):
    """A wrong call of a module's class, which for any other dataclass is a TypeError."""


class _Parameter:
    """Reads a mutable parameter from its snapshot. Any other is found on the design before this."""

    def __init__(self, name: str, default: Any) -> None:
        self.name, self.default = name, default

    def __get__(self, design: Any, owner: Any) -> Any:
        snapshots = {} if design is None else vars(design).get("_snapshots", {})
        if self.name in snapshots:
            return snapshots[self.name].value()
        if self.default is dataclasses.MISSING:
            raise AttributeError(f"{owner.__name__}.{self.name} has no default")
        return self.default


def make_design_class(cls: Any) -> None:
    """Its instances are frozen, and compare, hash and pickle by their parameters."""
    annotations = inspect.get_annotations(cls)
    for name in list(annotations):
        default = vars(cls).get(name)
        if isinstance(default, PortDeclaration | Domain):
            del annotations[name]
        elif not isinstance(default, Hashable) and "ClassVar" not in str(annotations[name]):
            frozen = freeze(default, f"{cls.__name__}.{name}")
            setattr(cls, name, field(default_factory=partial(copy.copy, frozen)))
    cls.__annotations__ = annotations
    dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    generated, frozen_setattr = cls.__init__, cls.__setattr__
    fields = [f for f in dataclasses.fields(cls) if f.init]
    for parameter in fields:
        setattr(cls, parameter.name, _Parameter(parameter.name, parameter.default))

    @wraps(generated)
    def init(self: Any, *args: Any, **given: Any) -> None:
        _check_arguments(cls, fields, args, given)
        defaults = {f.name: _default(f) for f in fields if f.name not in given}
        named = {**defaults, **given}.items()
        generated(self, **{name: freeze(v, f"{cls.__name__}.{name}") for name, v in named})
        _take_snapshots(self)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        if isinstance(getattr(cls, name, None), PortDeclaration):
            raise DesignError("a port is not assigned to", hint=f"write self.{name}.drive(value)")
        if (body := active.get()) and body.design is self:
            raise DesignError(
                f"a design cannot change, so self.{name} cannot be set",
                hint="keep it in a local variable, and pass that to other methods",
            )
        frozen_setattr(self, name, value)

    cls.__init__, cls.__setattr__ = init, set_attribute
    cls.__eq__ = lambda self, other: type(other) is type(self) and _key(self) == _key(other)
    cls.__hash__ = lambda self: hash(_key(self)[:-1])
    cls.__getstate__ = _state
    cls.__setstate__ = _restore
    if "__repr__" not in vars(cls):
        cls.__repr__ = describe


def _take_snapshots(design: Design) -> None:
    """Replaces each parameter that could still change with a record of what it holds now."""
    for name, value in parameters_of(design).items():
        what = f"{type(design).__name__}.{name}"
        if can_change(value) and can_change(value := freeze(value, what)):
            vars(design).setdefault("_snapshots", {})[name] = snapshot(value, what)
            del vars(design)[name]
        else:
            vars(design)[name] = value


def _state(design: Design) -> dict[str, Any]:
    kept = {k: v for k, v in vars(design).items() if k not in ("_identity", "_snapshots")}
    return kept | parameters_of(design)


def _restore(design: Design, state: dict[str, Any]) -> None:
    """Unpickles. An array comes out of a pickle writeable, so it is frozen again."""
    vars(design).update(state)
    _take_snapshots(design)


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


def _key(design: Design) -> tuple[Any, ...]:
    """What tells designs apart. It ends with the hash of the parameters, and the parameters."""
    if "_identity" not in vars(design):
        stored = vars(design) | vars(design).get("_snapshots", {})
        key = identity(tuple(stored[f.name] for f in dataclasses.fields(design) if f.init))
        vars(design)["_identity"] = hash(key), key  # designs nest, so each is hashed only once
    chosen = held(design), tuple(choices(design).items()), routing(design), rules_of(design)
    return type(design), *chosen, *vars(design)["_identity"]
