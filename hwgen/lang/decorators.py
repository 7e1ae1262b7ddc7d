"""The decorators that turn a class into a module, and its methods into bodies."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import partial
from typing import Any, TypeVar, dataclass_transform, overload

from hwgen.errors import DesignError, here, user_folder
from hwgen.lang.design_class import make_design_class
from hwgen.lang.domains import Domain
from hwgen.lang.inference import output_types
from hwgen.lang.modules import REFERENCE, Declaration, ExternDeclaration, Files, Implementation
from hwgen.lang.ports import name_ports

C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[..., Any])


def reference(method: F) -> F:
    """Marks the method that says what the module computes. A module has exactly one.

    It is also the hardware wherever no implementation applies.

    Args:
        method: A method that drives the outputs and returns nothing.

    Example:
        >>> from hwgen import *
        >>> @module
        ... class Invert:
        ...     x = Input(UInt(8))
        ...     y = Output(UInt(8))
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive(~self.x)
        >>> Model(Invert(), engine="python")(x=[1]).y.tolist()
        [254]
    """
    _check_method(method, "@reference")
    vars(method)["_hwgen_body"] = Implementation(REFERENCE, method, where=here())
    return method


def _check_method(method: Any, decorator: str) -> None:
    if isinstance(method, type) or not callable(method):
        raise DesignError(
            f"{decorator} marks a method, not {method!r}",
            hint="put it on a def in a @module class",
        )


def check_targets(targets: Iterable[object]) -> None:
    for target in targets:
        if not isinstance(target, str) or not all(
            p.replace("-", "_").isidentifier() for p in target.split(".")
        ):
            raise DesignError(f"{target!r} is not a target", hint='use a dotted name: "fpga.xc7"')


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
    """Marks a method as another way to compute the reference's values.

    The implementation takes the method's name.

    Args:
        targets: The targets that it suits, such as `"fpga"` or `"fpga.xc7"`. With none, it suits
            any.
        when: A function of the design that says whether it applies to those parameters.
        latency: How many cycles late it answers, if it is pipelined by hand with `delay`. It may be
            a function of the design.
        of: The module to add it to, for a function outside the class.

    Example:
        >>> from hwgen import *
        >>> @module
        ... class Square:
        ...     x = Input(UInt(8))
        ...     y = Output(UInt(16))
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive(self.x**2)
        ...     @implementation("fpga")
        ...     def pipelined(self):
        ...         self.y.drive(stage(self.x**2))
        >>> Model(Square(), target="fpga", engine="python").latency
        1
    """
    if len(targets) == 1 and callable(targets[0]):
        return implementation()(targets[0])
    check_targets(targets)
    if when is not None and not callable(when):
        raise DesignError(
            f"`when` is a function of the design, not {when!r}",
            hint="as in when=lambda p: p.width > 8",
        )

    def mark(method: F) -> F:
        _check_method(method, "@implementation")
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
    """Makes a class a module: a frozen, keyword-only dataclass of parameters, with ports.

    Calling the class gives a design, which is a value: it can be hashed and compared, and it stays
    as it was made even if an object passed to it changes later.

    Args:
        cls: The class. Its annotated fields are the parameters.
        latency: Fixes the latency, as an int or a function of the design. Outputs are delayed to
            match it, and a body that needs more is an error.

    Example:
        >>> from hwgen import *
        >>> @module
        ... class Add:
        ...     n: int = 1
        ...     x = Input(UInt(8))
        ...     y = Output(UInt(9))
        ...     @reference
        ...     def definition(self):
        ...         self.y.drive(self.x + self.n)
        >>> Model(Add(), engine="python")(x=[255]).y.tolist()
        [256]
    """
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
    """Makes a class a block that hwgen instantiates and does not generate.

    Its `@reference`, if it has one, is the model that engines run.

    Args:
        name: The Verilog module's name. By default, the class's.
        verilog: Its source file, or a list of them. A relative path starts at the declaring file.
        latency: The cycles from inputs to outputs, or a function of the design that gives them. The
            model leaves them out.
        clock: The name of its clock pin.
        reset: The name of its active-high reset pin.
        reset_n: The name of its active-low reset pin.
        enable: The name of its clock enable pin.
        parameters: A function of the design that gives the Verilog's parameters by name. By default
            they are the class's.
        tied: Constants for further input pins, by name, or a function of the design that gives
            them.

    Example:
        >>> from hwgen import *
        >>> @externmodule("vendor_delay", latency=2, clock="clk")
        ... class Delay:
        ...     x = Input(UInt(8))
        ...     y = Output(UInt(8))
        ...     @reference
        ...     def model(self):
        ...         self.y.drive(self.x)
    """
    if isinstance(name, type):
        return externmodule()(name)
    folder = user_folder()
    single = isinstance(verilog, str | Mapping) or not isinstance(verilog, Iterable)
    files = [verilog] if single else list(verilog)
    if not all(isinstance(file, str | os.PathLike) for file in files):
        raise DesignError(
            f"an extern's verilog is a path or a list of paths, not {verilog!r}",
            hint="leave it out if there is none",
        )
    pins = {"clock": clock, "reset": reset, "reset_n": reset_n, "enable": enable}
    for option, given in {"name": name, **pins}.items():
        if not isinstance(given, str | None):
            raise DesignError(
                f"an extern's {option} is a name in its Verilog, not {given!r}",
                hint=f'give a string, as in {option}="..."',
            )
    extern = ExternDeclaration(
        name, tuple(folder / file for file in files), pins, parameters, tied or {}
    )
    return partial(_declare, latency=latency, extern=extern)


def _check_class(cls: object) -> None:
    if not isinstance(cls, type):
        raise DesignError(
            f"a module is a class, not {cls!r}",
            hint="put the decorator on a class, and name its options: @module(latency=2)",
        )


def _domains(cls: type, members: Mapping[str, Any]) -> list[Domain]:
    domains = {name: member for name, member in members.items() if isinstance(member, Domain)}
    for name, domain in domains.items():
        domain.__set_name__(cls, name)  # which Python leaves out for one added by `setattr`
        if domain.name != name:
            raise DesignError(
                f"the domain {domain.name} cannot also be called {name}",
                hint="call Domain again for another",
                where=domain.where,
            )
    return list(domains.values())


def _declare(cls: Any, latency: Any, extern: ExternDeclaration | None) -> Any:
    _check_class(cls)
    members = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
    ports = name_ports(cls, members)
    domains = _domains(cls, members)
    if domains and extern and any(extern.pins[pin] for pin in ("clock", "reset", "reset_n")):
        raise DesignError(
            f"{cls.__name__} declares a domain, so its decorator names no clock or reset",
            hint='name the pins in the domain, as in Domain(clock="clk", reset="rst")',
        )
    bodies = [
        vars(v)["_hwgen_body"]
        for v in members.values()
        if inspect.isfunction(v) and "_hwgen_body" in vars(v)
    ]
    visible = [body for body in bodies if body.name == REFERENCE]
    own = [r for r in visible if any(r.body is member for member in vars(cls).values())]
    references = own or visible[-1:]  # a class's own replaces any that it inherits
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
    # It becomes a comment in the Verilog, where an example in Python would not help.
    doc = inspect.cleandoc(cls.__doc__ or "").partition("\n\nExample:\n")[0]
    cls._hwgen = Declaration(
        ports,
        next(iter(references), None),
        implementations,
        latency,
        extern,
        doc,
        output_types,
        domains,
    )
    make_design_class(cls)
    return cls
