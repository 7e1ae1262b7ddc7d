"""Reading and writing the parts of variables that selects name. No access out of range wraps."""

from __future__ import annotations

from itertools import pairwise
from math import gcd
from typing import NamedTuple

from hwgen.importers.slang.bits import Bits, constant, join, whole
from hwgen.importers.slang.circuit import Circuit, Read
from hwgen.importers.slang.process import Process, Write
from hwgen.importers.slang.variables import Layout, Variable
from hwgen.ir import ops

_WIDEST_SHIFTED = 64
"""A vector up to this wide is indexed by shifting it, and not by choosing among its elements."""
_DEEPEST_TEMPORARY = 64
"""An array with more words is a memory even to blocking assignments at constant addresses."""
_OUT_OF_RANGE = "bits selected out of range"


class Step(NamedTuple):
    """An index that is not constant. It counts from the array's lowest index."""

    node: int
    stride: int
    """Negative if the indices rise from left to right."""
    size: int
    is_address: bool
    """Whether it chooses among the variable's words, and not within one."""


class Window(NamedTuple):
    """Some neighbouring elements of a vector, which may lie partly outside it."""

    node: int
    """How many elements are below them."""
    stride: int
    total: int
    """The bits in the vector."""


class Place(NamedTuple):
    root: Variable | Bits | None
    """None if a constant index is out of range."""
    layout: Layout
    low: int = 0
    """Where it starts while every step is 0. With a window, where its vector does."""
    steps: tuple[Step, ...] = ()
    window: Window | None = None

    def vector(self, low: int, width: int) -> Place:
        return Place(self.root, Layout(width, two_state=self.layout.two_state), low, self.steps)


class Places:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.logic = circuit, circuit.logic
        self.process = circuit.initial

    def element(self, place: Place, index: int, layout: Layout) -> Place:
        b, array, size = self.logic, place.layout, layout.width
        rises = array.left < array.right
        low, stride = place.low + rises * (array.width - size), -size if rises else size
        if (value := b.value(index)) is not None:
            value -= min(array.left, array.right)
            root = place.root if 0 <= value < array.count else None
            return Place(root, layout, low + value * stride, place.steps)
        index = b.apply(ops.SUB, index, b.const(min(array.left, array.right)))
        is_address = isinstance(place.root, Variable) and array in place.root.dimensions
        return Place(
            place.root, layout, low, (*place.steps, Step(index, stride, array.count, is_address))
        )

    def elements(self, place: Place, index: int, count: int, layout: Layout) -> Place:
        """`count` of them, from an index upwards."""
        b, array = self.logic, place.layout
        stride = layout.width // count
        if array.left < array.right:
            below = b.apply(ops.SUB, b.const(array.right - count + 1), index)
        else:
            below = b.apply(ops.SUB, index, b.const(array.right))
        if (value := b.value(below)) is not None and 0 <= value <= array.count - count:
            return Place(place.root, layout, place.low + value * stride, place.steps)
        return place._replace(layout=layout, window=Window(below, stride, array.width))

    def read(self, place: Place) -> Bits:
        root, layout = place.root, place.layout
        if root is None:
            return layout.blank(layout.width)
        if place.steps and not place.window:
            place = self._as_window(place)
        if place.window:
            return self._through(self.read(place.vector(place.low, place.window.total)), place)
        if isinstance(root, Variable) and root.dimensions and self._reads_word(root, place):
            return self._from_word(root, place)
        return self._chosen(self.process, place)

    def _reads_word(self, array: Variable, place: Place) -> bool:
        process = self.process
        if array in process.writes:
            return True
        is_own = array in process.blocking or array.fixed is not None or process.is_initial
        return not is_own and any(step.is_address for step in place.steps)

    def _as_window(self, place: Place) -> Place:
        last, width = place.steps[-1], place.layout.width
        total = last.size * width
        if last.stride != width or last.is_address or (width > 1 and total > _WIDEST_SHIFTED):
            return place
        return place._replace(steps=place.steps[:-1], window=Window(last.node, width, total))

    def _chosen(self, process: Process, place: Place) -> Bits:
        """With a mux for each step."""
        b, root, layout = self.logic, place.root, place.layout
        assert root is not None
        if not place.steps:
            if isinstance(root, Bits):
                return root.part(place.low, layout.width)
            return process.read(root, place.low, layout.width)
        (index, stride, size, _), rest = place.steps[0], place.steps[1:]
        lo, hi = b.ranges[index]
        items = [
            self._chosen(process, Place(root, layout, place.low + n * stride, rest))
            if lo <= n <= hi
            else constant(0, layout.width)
            for n in range(max(min(size, hi + 1), 1))
        ]
        outside = b.no if layout.two_state else b.inverse(b.within(index, size))
        columns = (
            b.select(index, [item.part(low, high - low) for item in items])
            for low, high in pairwise(layout.edges)
        )
        return join(b.unknown_if(outside, column, _OUT_OF_RANGE) for column in columns)

    def _amount(self, window: Window, width: int) -> tuple[int, int]:
        """How many bits to add below the vector, and the shift from there, never negative."""
        b = self.logic
        padding = width - window.stride if b.ranges[window.node].signed else 0
        amount = b.apply(ops.MUL, window.node, b.const(window.stride))
        amount = b.apply(ops.ADD, amount, b.const(padding))
        if b.ranges[amount].signed:  # a negative amount becomes one that shifts everything out
            enough = max(b.nodes[amount].width, (window.total + padding).bit_length() + 1)
            amount = b.bits(amount, 0, enough + 1)
        return padding, amount

    def _through(self, vector: Bits, place: Place) -> Bits:
        b, window, width = self.logic, place.window, place.layout.width
        assert window
        lo, hi = b.ranges[window.node]
        if lo == hi:
            start = max(min(lo * window.stride, vector.width), -width)
            margin = place.layout.blank(width)
            return join([margin, vector, margin]).part(width + start, width)
        padding, amount = self._amount(window, width)

        def shifted(value: Bits) -> int:
            return b.apply(
                ops.SHR, b.node(join([constant(0, padding), value])), amount, width=width
            )

        value = shifted(vector)
        if place.layout.two_state or (lo >= 0 and hi * window.stride + width <= vector.width):
            return b.vector(value, width)
        outside = b.apply(ops.NOT, shifted(constant(-1, vector.width)), width=width)
        noise = b.apply(ops.AND, b.unknowns.make(_OUT_OF_RANGE, width), outside, width=width)
        return b.make(ops.XOR, width, value, noise)

    def _address(self, array: Variable, place: Place) -> int:
        """Of the word that holds a place. It is out of range if any index is."""
        b, word = self.logic, array.word.width
        address, valid = b.const(array.address(place.low // word)), b.yes
        for step in place.steps:
            if step.is_address:
                term = b.apply(ops.MUL, step.node, b.const(abs(step.stride) // word))
                address = b.apply(ops.ADD, address, term)
                if len(array.dimensions) > 1:
                    valid = b.both(valid, b.within(step.node, step.size))
        return b.apply(ops.MUX, valid, address, b.const(array.depth))

    def _from_word(self, array: Variable, place: Place) -> Bits:
        b, word, width = self.logic, array.word.width, place.layout.width
        if width > word:
            lows = range(place.low, place.low + width, word)
            return join(self.read(place._replace(layout=array.word, low=low)) for low in lows)
        inner = tuple(step for step in place.steps if not step.is_address)
        low = place.low % word
        if inner:
            outer = tuple(step for step in place.steps if step.is_address)
            value = self._from_word(array, Place(array, array.word, place.low - low, outer))
            return self.read(Place(value, place.layout, low, inner))
        address, process = self._address(array, place), self.process
        if array in process.blocking or not place.steps:
            value = self._chosen(process, place)
        else:
            process.inputs.add(array)
            wire = b.placeholder(width)
            read = Read(wire, address, low, lambda: self._chosen(Process(b), place))
            self.circuit.reads[array].append(read)
            value = whole(wire, width)
        for write in () if process.sampled else process.writes.get(array, ()):
            start, end = max(low, write.low), min(low + width, write.low + write.data.width)
            if start < end and not write.later:
                hit = b.both(write.enable, b.test(ops.EQ, write.address, address))
                new, old = write.data.part(start - write.low, end - start), value
                middle = b.mux(hit, new, old.part(start - low, end - start))
                value = join(
                    [old.part(0, start - low), middle, old.part(end - low, low + width - end)]
                )
        return value

    def write(self, place: Place, data: Bits, later: bool, enable: int | None = None) -> None:
        b, root = self.logic, place.root
        enable = b.yes if enable is None else enable
        if not isinstance(root, Variable) or enable == b.no:
            return
        is_memory = bool(root.dimensions) and self._writes_word(root, place, later)
        if place.steps and not place.window and not is_memory:
            narrow = self._as_window(place)
            place = narrow if narrow.window and self._may_mask(root, narrow, later) else place
        if place.window:
            self._write_window(root, place, data, later, enable, is_memory)
            return
        for number, step in enumerate(place.steps):
            if not (is_memory and step.is_address):
                lo, hi = b.ranges[step.node]
                rest = place.steps[:number] + place.steps[number + 1 :]
                for n in range(max(lo, 0), min(hi + 1, step.size)):
                    hit = b.both(enable, b.test(ops.EQ, step.node, b.const(n)))
                    one = Place(root, place.layout, place.low + n * step.stride, rest)
                    self.write(one, data, later, hit)
                return
        if not is_memory:
            self.process.write(root, place.low, data, enable, later)
            return
        word, enable = root.word.width, b.both(self.process.path, enable)
        for number, part in enumerate(data.pieces(word)):
            address = self._address(root, place._replace(low=place.low + number * word))
            hit = enable if later else b.both(enable, b.within(address, root.depth))
            write = Write(address, place.low % word, part, hit, later)
            self.process.writes.setdefault(root, []).append(write)

    def _writes_word(self, array: Variable, place: Place, later: bool) -> bool:
        if not self.process.clocking or array.is_local:
            return False
        if array in self.process.writes or (not later and array.depth > _DEEPEST_TEMPORARY):
            return True
        return any(step.is_address for step in place.steps)

    def _may_mask(self, root: Variable, place: Place, later: bool) -> bool:
        """Whether the whole vector can be assigned, with its old value outside the window."""
        assert place.window
        if place.steps or (later and root in self.process.mixed):
            return False
        if self.process.clocking and not root.dimensions:
            return True
        return root.is_local or self.process.is_assigned(root, place.low, place.window.total, later)

    def _write_window(
        self, root: Variable, place: Place, data: Bits, later: bool, enable: int, is_memory: bool
    ) -> None:
        b, window, width = self.logic, place.window, data.width
        assert window
        total, (lo, hi) = window.total, b.ranges[window.node]
        if lo == hi:
            start, end = max(lo * window.stride, 0), min(lo * window.stride + width, total)
            if start < end:
                part = data.part(start - lo * window.stride, end - start)
                self.write(place.vector(place.low + start, end - start), part, later, enable)
            return
        padding, amount = self._amount(window, width)

        def shifted(value: Bits) -> Bits:
            size = total + padding
            return b.make(ops.SHL, size, b.node(value), amount, attr=size).part(padding, total)

        grain = gcd(window.stride << self._low_zeros(window.node), width, total)
        is_aligned = grain == width and width > 1 and total > _WIDEST_SHIFTED
        if not (is_memory or is_aligned) and self._may_mask(root, place, later):
            old = b.node(self.process.read(root, place.low, total, later))
            outside = b.apply(ops.NOT, b.node(shifted(constant(-1, width))), width=total)
            kept = b.apply(ops.AND, old, outside, width=total)
            new = b.make(ops.OR, total, kept, b.node(shifted(data)))
            self.process.masked |= {root} if later else set()
            self.process.write(root, place.low, new, enable, later)
            return
        moved, mask = (
            (shifted(data), shifted(constant(-1, width))) if grain < width else (None, None)
        )
        for low in range(0, total, grain):
            if moved and mask:
                part, hit = moved.part(low, grain), b.truth(mask.part(low, 1))
            else:
                part, hit = data, b.test(ops.EQ, window.node, b.const(low // window.stride))
            self.write(place.vector(place.low + low, grain), part, later, b.both(enable, hit))

    def _low_zeros(self, index: int) -> int:
        """How many of a node's low bits are always zero."""
        node = self.logic.nodes[index]
        if node.op is ops.CONST:
            return int(node.attr & -node.attr).bit_length() - 1 if node.attr else _WIDEST_SHIFTED
        if node.op is ops.CONCAT:
            return int(min(self._low_zeros(node.args[-1]), node.attr[-1]))
        if node.op is ops.SLICE and not node.attr:
            return self._low_zeros(node.args[0])
        if node.op in (ops.ADD, ops.SUB, ops.MUL):
            zeros = [self._low_zeros(arg) for arg in node.args]
            return sum(zeros) if node.op is ops.MUL else min(zeros)
        return 0
