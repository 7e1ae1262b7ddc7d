"""The ports of a single lane, side by side in one block of bytes that its steps work on in place.

A step then costs a few microseconds: it stores each input that changes, runs the engine, and
copies the block. Most outputs are views of that copy, and the others are made when they are read.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.ir.rows import Rows
from hwgen.lang.enums import Enum
from hwgen.lang.integers import Bit, Integer
from hwgen.running.ports import Ports
from hwgen.running.results import Values, values_of
from hwgen.running.runner import Result, Stepper
from hwgen.running.values import Bytes, from_bytes, idle_bytes, with_valid_enums

_ALIGNMENT = 8
_SHARED_BYTES = 4096
"""Results are made in batches that share about this much memory, which any one keeps alive."""
_NUMPY_INTEGERS = frozenset(np.dtype(code).type for code in np.typecodes["AllInteger"])
_NO_NUMBERS = None, 0, -1


def suits(ports: Ports) -> bool:
    """Whether there is one clock, and no output would hide an attribute of a result."""
    return not ports.clocks and not any(hasattr(StepValues, name) for name in ports.outputs)


class Layout:
    """Where each port is in the block: the inputs, the reset, the outputs and any extra one."""

    def __init__(self, ports: Ports, output_sizes: Sequence[int], pipelined: bool) -> None:
        self.ports = ports
        self._pipelined = pipelined and not ports.raw
        sizes = [len(idle_bytes(type)) for type in (*ports.inputs.values(), Bit)]
        self.inputs = len(sizes)
        sizes += output_sizes
        *starts, self.size = accumulate((n + -n % _ALIGNMENT for n in sizes), initial=0)
        self.spans = [slice(start, start + size) for start, size in zip(starts, sizes)]
        self.places = [slice(at, at + self.size) for at in range(0, _SHARED_BYTES, self.size)]
        """Where each result of a batch has its copy of the block."""
        self._outputs = dict(zip(ports.outputs, self.spans[self.inputs :]))

    def rows(self, block: Bytes) -> list[Rows]:
        """A view of each port."""
        return [block[None, None, span] for span in self.spans]

    def output(self, name: str, block: Bytes) -> NDArray[Any]:
        """As the user gets it."""
        type, data = self.ports.outputs[name], block[None, self._outputs[name]]
        # The stages that the compiler adds hold zeros until the first row reaches them.
        valid = with_valid_enums(type, data) if self._pipelined else data
        return from_bytes(type, valid, self.ports.raw, self.ports.words)

    @cached_property
    def _views(self) -> dict[str, tuple[NDArray[Any], int]]:
        """The outputs that need no converting, each with a sample and its place."""
        zeros = np.zeros(self.size, np.uint8)
        samples = ((name, self.output(name, zeros), at.start) for name, at in self._outputs.items())
        return {name: (made, at) for name, made, at in samples if np.shares_memory(made, zeros)}

    def blank_results(self, copies: bytearray) -> list[StepValues]:
        """One for each block's worth of bytes. Making many at once keeps the loops in C."""
        size, count = self.size, len(copies) // self.size
        made: list[StepValues] = list(map(object.__new__, repeat(StepValues, count)))
        columns: dict[str, Iterable[Any]] = {"_batch": repeat((self, copies)), "_at": self.places}
        for name, (like, at) in self._views.items():
            shape, strides = (count, *like.shape), (size, *like.strides)
            columns[name] = np.ndarray(shape, like.dtype, copies, at, strides)
        for name, column in columns.items():
            deque(map(setattr, made, repeat(name), column), 0)
        return made


class Pins:
    """One simulation's block."""

    def __init__(self, layout: Layout, held: Sequence[Rows], stepper: Stepper) -> None:
        self._layout, self._block = layout, bytearray(layout.size)
        self.rows = layout.rows(np.frombuffer(self._block, np.uint8))
        self._step = stepper.in_place(self.rows)
        self._blanks: list[StepValues] = []
        self._copies = bytearray()
        for rows, given in zip(self.rows, held):
            rows[...] = given
        ports, view = layout.ports, memoryview(self._block)
        self._numbers: dict[str, tuple[Any, int, int]] = {}
        """For each input that is a plain integer: where to store it, and its least and most."""
        self._members: dict[tuple[str, int], tuple[Any, int]] = {}
        """By an input's name and an enum member's id: where to store it, and its value."""
        for name, span in zip(ports.names, layout.spans):
            type = ports.inputs.get(name, Bit)
            if not type.width or (ports.words and type.width > 64):
                continue
            if isinstance(type, Integer) and not (ports.raw and type.signed):
                self._numbers[name] = _cell(view[span], type.signed), *type._span
            elif isinstance(type, Enum) and not ports.raw:
                for member in type.members.__members__.values():
                    self._members[name, id(member)] = _cell(view[span], type.signed), member.value

    def step(self, cycles: int, inputs: Mapping[str, Any]) -> Values | Result:
        """A `Result` if there are failures or probes. If an input is refused, none changes."""
        block, numbers = self._block, self._numbers
        before = block.copy()
        try:
            for name, value in inputs.items():
                cell, least, most = numbers.get(name, _NO_NUMBERS)
                if value.__class__ is int and least <= value <= most:
                    cell[0] = value
                elif (number := _as_int(value)) is not None and least <= number <= most:
                    cell[0] = number
                elif member := self._members.get((name, id(value))):
                    member[0][0] = member[1]
                else:
                    for position, data in self._layout.ports.one_row({name: value}, 1).items():
                        self.rows[position][...] = data
        except BaseException:
            block[:] = before
            raise
        if result := self._step(cycles):
            return result
        if not self._blanks:
            layout = self._layout
            count = min(2 * len(self._copies) // layout.size + 1, len(layout.places))
            self._copies = bytearray(count * layout.size)
            self._blanks = layout.blank_results(self._copies)
        values = self._blanks.pop()
        self._copies[values._at] = block
        return values


def _as_int(value: Any) -> int | None:
    """A bool, one of NumPy's integers, or an array of one, as an earlier step gives."""
    kind = value.__class__
    if kind is bool or kind in _NUMPY_INTEGERS:
        return int(value)
    if kind is np.ndarray and value.shape == (1,) and value.dtype.kind in "biu":
        return int(value.item())
    return None


class _WideCell:
    """As `_cell`, for an integer of over 64 bits."""

    def __init__(self, view: memoryview, signed: bool) -> None:
        self._view, self._signed = view, signed

    def __setitem__(self, _: int, number: int) -> None:
        self._view[:] = number.to_bytes(len(self._view), "little", signed=self._signed)


def _cell(view: memoryview, signed: bool) -> Any:
    """The bytes as a sequence of one integer."""
    if len(view) > 8:
        return _WideCell(view, signed)
    code: Any = np.dtype(f"{'i' if signed else 'u'}{len(view)}").char
    return view.cast(code)


class StepValues(Values):
    """The result of a step in which nothing failed. What it lacks is made when it is asked for."""

    __slots__ = ("_at", "_batch")
    _at: slice
    _batch: tuple[Layout, bytearray]

    @property
    def _layout(self) -> Layout:
        return self._batch[0]

    @property
    def _block(self) -> Bytes:
        return np.frombuffer(self._batch[1], np.uint8)[self._at]

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in vars(self) and name in self._layout.ports.outputs:
            vars(self)[name] = self._layout.output(name, self._block)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.ports.outputs)

    def __getattr__(self, name: str) -> Any:
        layout = self._layout
        if name == "_facts":
            self._facts = {"failures": []}
        elif name == "_run":
            rows, count = layout.rows(self._block), layout.inputs
            result = Result(rows[count:], {}, [], "")
            self._run = values_of(layout.ports, result, (1, 1), rows[:count], False)._run
        else:
            return self[name] if name in layout.ports.outputs else super().__getattr__(name)
        return getattr(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Values, **self._facts), ({name: self[name] for name in self}, self._run)
