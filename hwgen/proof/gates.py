"""A netlist as AND gates, inverters and flip-flops, and the AIGER file that ABC reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from hwgen.ir import MemoryOperands, Netlist, Node, Op, RegisterOperands, hull, ops, rewrite, wrap
from hwgen.ir.expansions import tree
from hwgen.passes import prune
from hwgen.proof.budget import Stopped
from hwgen.proof.formula import expand

MOST_MEMORY_BITS = 1 << 16
"""In all written memories together, since each bit becomes a flip-flop."""
MOST_STEPS = 3_000_000
"""The gates that may be asked for, counting those that turn out to be constant or repeated."""
_MOST_CASES = 2048

Word = list[int]
"""Literals, lowest bit first. A literal is twice a signal's number, plus 1 if it is inverted."""


class Gates:
    """The literals 0 and 1 are constants. Then come the inputs, the flip-flops and the gates.

    Raises `Stopped` for a netlist that is too large or that has C calls or native floats.
    """

    def __init__(self, netlist: Netlist, stop: Callable[[], bool]) -> None:
        netlist = rewrite(prune(netlist), expand)
        self.nodes, self._stop, self._steps = netlist.nodes, stop, 0
        stored = sum(node.width * node.attr.depth for node in self.nodes if node.is_ram)
        if stored > MOST_MEMORY_BITS or any(node.op not in LOWERINGS for node in self.nodes):
            raise Stopped
        self._signals = 1
        self.fields = [self._fresh(field.width) for field in netlist.input_fields]
        self.fields.append(self._fresh(1))  # the reset
        self.inputs = self._signals - 1
        self._next: dict[int, int] = {}
        """What each flip-flop takes at the clock's edge. All are 0 at power-up."""
        self._gates: dict[tuple[int, int], int] = {}
        self.differences: dict[int, Word] = {}
        """For a literal that says that two words differ, a literal for each of their bits."""
        self.state = {index: self._flip_flops(node) for index, node in enumerate(self.nodes)}
        waiting = [1, *self._fresh(netlist.latency)]
        self._next |= zip(waiting[1:], waiting)
        self.started = waiting[-1]
        """Whether the netlist's latency has passed."""
        self.words: list[Word] = []
        for index, node in enumerate(self.nodes):
            held = node.op in (ops.REG, ops.STAGE)
            self.words.append(self.state[index][0] if held else LOWERINGS[node.op](self, node))
        for index, node in enumerate(self.nodes):
            for now, then in self._transitions(index, node):
                self._next |= {bit & ~1: new ^ bit & 1 for bit, new in zip(now, then)}
        self.results = [self.words[result][0] for result in netlist.results]

    @property
    def size(self) -> int:
        return len(self._gates)

    def both(self, a: int, b: int) -> int:
        self._steps += 1
        if not self._steps & 0xFFF and (self._steps > MOST_STEPS or self._stop()):
            raise Stopped
        a, b = (a, b) if a > b else (b, a)
        if b == 0 or a == b ^ 1:
            return 0
        if b in (1, a):
            return a
        return self._gates.setdefault((a, b), 2 * (self._signals + len(self._gates)))

    def either(self, a: int, b: int) -> int:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def differ(self, a: int, b: int) -> int:
        return self.either(self.both(a, b ^ 1), self.both(a ^ 1, b))

    def any(self, bits: Word) -> int:
        return tree(self.either, bits or [0])

    def choose(self, condition: int, a: Word, b: Word) -> Word:
        both, either = self.both, self.either
        return [
            x if x == y else either(both(condition, x), both(condition ^ 1, y))
            for x, y in zip(a, b)
        ]

    def add(self, a: Word, b: Word, *, carry: int = 0) -> Word:
        """The sum, with its carry as one more bit."""
        total = []
        for x, y in zip(a, b):
            half = self.differ(x, y)
            total.append(self.differ(half, carry))
            carry = self.either(self.both(x, y), self.both(half, carry))
        return [*total, carry]

    def subtract(self, a: Word, b: Word) -> Word:
        """The difference, with one more bit that says whether a >= b."""
        return self.add(a, [bit ^ 1 for bit in b], carry=1)

    def arg(self, index: int, width: int, low: int = 0) -> Word:
        """`width` bits of a node from `low` up, extended by its sign."""
        word = self.words[index]
        return _fit(word[low : low + width], width, word[-1] if self.nodes[index].signed else 0)

    def select(self, index: int, items: Sequence[Word], width: int) -> Word:
        """The item that a node names, or zero."""
        bits, zero = max(len(items) - 1, 0).bit_length(), [0] * width
        level = [*items, *[zero] * ((1 << bits) - len(items))]
        for bit in self.arg(index, bits):
            level = [self.choose(bit, b, a) for a, b in zip(level[::2], level[1::2])]
        return self.choose(self.any(self.arg(index, self.nodes[index].width, bits)), zero, level[0])

    def cases(self, goal: int) -> list[int]:
        """Literals whose OR is the goal, with a comparison of words split into one for each bit."""
        widest = {literal: len(bits) for literal, bits in self.differences.items()}
        operands = {literal: pair for pair, literal in self._gates.items()}
        for literal, (a, b) in operands.items():
            for sign in (0, 1):
                if most := max(widest.get(a ^ sign, 0), widest.get(b ^ sign, 0)):
                    widest.setdefault(literal ^ sign, most)
        cases: list[int] = []
        pending = [(1, goal)]
        while pending:
            given, literal = pending.pop()
            if literal not in widest or len(cases) + len(pending) > _MOST_CASES:
                cases.append(self.both(given, literal))
            elif literal in self.differences:
                cases += [self.both(given, bit) for bit in self.differences[literal]]
            elif literal & 1:
                pending += [(given, operand ^ 1) for operand in operands[literal ^ 1]]
            else:
                kept, split = sorted(operands[literal], key=lambda bit: widest.get(bit, 0))
                pending.append((self.both(given, kept), split))
        return list(dict.fromkeys(cases))

    def distinct(self, cases: list[int]) -> list[int]:
        """One of each set of literals that have the same logic on different inputs and state.

        If that one can never be 1, neither can the others. So where all bits of a word are
        handled alike, only one of them needs a proof.
        """
        fan_in: dict[int, tuple[int, ...]] = {bit: pair for pair, bit in self._gates.items()}
        fan_in |= {bit: (then,) for bit, then in self._next.items()}
        shapes: dict[tuple[int, ...], int] = {}
        work = 0
        for done, case in enumerate(cases):
            if work > MOST_STEPS or self._stop():
                return [*shapes.values(), *cases[done:]]
            numbers, order, shape = {0: 0, case & ~1: 2}, [case & ~1], [min(case, 2 | case & 1)]
            for signal in order:  # which grows, as signals are numbered in the order they are met
                shape.append(len(fan_in.get(signal, ())))
                for literal in fan_in.get(signal, ()):
                    if literal & ~1 not in numbers:
                        numbers[literal & ~1] = 2 * len(numbers)
                        order.append(literal & ~1)
                    shape.append(numbers[literal & ~1] | literal & 1)
            shapes.setdefault(tuple(shape), case)
            work += len(shape)
        return list(shapes.values())

    def row(self, bits: str) -> list[int]:
        """The unsigned value of each field and of the reset, from a 0 or a 1 for each input."""
        return [
            sum(int(bits[literal // 2 - 1]) << n for n, literal in enumerate(field))
            for field in self.fields
        ]

    def aiger(self, outputs: Sequence[int]) -> bytes:
        """In AIGER's binary format."""
        counts = [self.inputs, len(self._next), len(outputs), len(self._gates)]
        header = " ".join(map(str, ["aig", self._signals - 1 + len(self._gates), *counts]))
        lines = [header, *(self._next[bit] for bit in sorted(self._next)), *outputs]
        data = bytearray("".join(f"{line}\n" for line in lines), "ascii")
        for (a, b), literal in self._gates.items():
            for delta in (literal - a, a - b):
                while delta > 0x7F:
                    data.append(delta & 0x7F | 0x80)
                    delta >>= 7
                data.append(delta)
        return bytes(data)

    def _fresh(self, width: int) -> Word:
        self._signals += width
        return list(range(2 * (self._signals - width), 2 * self._signals, 2))

    def _flip_flops(self, node: Node) -> list[Word]:
        """The words that a node holds. A bit that starts at 1 is stored inverted."""
        if node.is_rom:
            return [_constant(word, node.width) for word in node.attr.init]
        if node.is_ram:
            values = _fit(list(node.attr.init), node.attr.depth)
        else:
            values = [node.attr.init] if node.op in (ops.REG, ops.STAGE) else []
        return [
            [bit ^ value >> n & 1 for n, bit in enumerate(self._fresh(node.width))]
            for value in values
        ]

    def _transitions(self, index: int, node: Node) -> Iterator[tuple[Word, Word]]:
        """Each word of a node's state, and its value in the next cycle."""
        if node.op is ops.STAGE:
            yield self.words[index], self.arg(node.args[0], node.width)
        elif node.op is ops.REG:
            now, (value, enable, reset) = self.words[index], RegisterOperands(*node.args)
            then = self.choose(self.words[enable][0], self.arg(value, node.width), now)
            yield now, self.choose(self.words[reset][0], _constant(node.attr.init, len(now)), then)
        elif node.is_ram:
            memory = MemoryOperands.of(node.args)
            for number, now in enumerate(self.state[index]):
                then = now
                for address, data, enable in memory.ports:
                    width = max(self.nodes[address].width, number.bit_length()) + 1
                    wrong = map(self.differ, self.arg(address, width), _constant(number, width))
                    idle = [self.words[memory.reset][0], self.words[enable][0] ^ 1, *wrong]
                    then = self.choose(self.any(idle), then, self.arg(data, node.width))
                yield now, then


def _constant(value: int, width: int) -> Word:
    return [int(digit) for digit in reversed(f"{wrap(value, width, False):0{width}b}")]


def _fit(bits: Iterable[int], width: int, fill: int = 0) -> Word:
    word = list(bits)[:width]
    return word + [fill] * (width - len(word))


def _operands(g: Gates, node: Node, width: int = 0) -> list[Word]:
    return [g.arg(arg, width or node.width) for arg in node.args]


def _multiply(g: Gates, node: Node) -> Word:
    (a, b), total = _operands(g, node), [0] * node.width
    for low, bit in enumerate(b):
        if bit:
            total[low:] = g.add(total[low:], [g.both(bit, x) for x in a[: node.width - low]])[:-1]
    return total


def _divide(g: Gates, node: Node) -> Word:
    width = max(g.nodes[arg].width for arg in node.args)
    (a, b), rest, quotient = _operands(g, node, width), [0] * width, []
    for bit in reversed(a):
        *reduced, fits = g.subtract([bit, *rest], [*b, 0])
        rest = g.choose(fits, reduced, [bit, *rest])[:width]
        quotient.append(fits)
    result = quotient[::-1] if node.op is ops.DIV else rest
    return _fit(g.choose(g.any(b), result, [0] * width), node.width)


def _shift(g: Gates, node: Node) -> Word:
    value, amount = node.args
    width = max(node.width, g.nodes[value].width if node.op is ops.SHR else 0)
    word = g.arg(value, width)
    fill = word[-1] if g.nodes[value].signed else 0
    for power, bit in enumerate(g.words[amount]):
        step = min(1 << power, width)
        moved = _fit(word[step:], width, fill) if node.op is ops.SHR else [0] * step + word
        word = g.choose(bit, moved, word)
    return word[: node.width]


def _compare(g: Gates, node: Node) -> Word:
    both = hull(*(g.nodes[arg].span for arg in node.args))
    a, b = _operands(g, node, both.width)
    if node.op.commutative:
        bits = list(map(g.differ, a, b))
        different = g.any(bits)
        if different > 1 and min(max(a), max(b)) > 1:  # neither is a constant
            g.differences[different] = bits
        return _fit([different ^ (node.op is ops.EQ)], node.width)
    a[-1], b[-1] = a[-1] ^ both.signed, b[-1] ^ both.signed
    holds = g.subtract(a, b)[-1] ^ 1 if node.op is ops.LT else g.subtract(b, a)[-1]
    return _fit([holds], node.width)


def _bitwise(gate: Callable[[Gates, int, int], int], g: Gates, node: Node) -> Word:
    return [gate(g, a, b) for a, b in zip(*_operands(g, node))]


def _concat(g: Gates, node: Node) -> Word:
    parts = reversed(list(zip(node.args, node.attr)))
    return _fit((bit for arg, width in parts for bit in g.arg(arg, width)), node.width)


LOWERINGS: dict[Op, Callable[[Gates, Node], Word]] = {
    ops.CONST: lambda g, node: _constant(node.attr, node.width),
    ops.INPUT: lambda g, node: _fit(g.fields[node.attr], node.width),
    ops.RESET: lambda g, node: g.fields[-1],
    ops.ADD: lambda g, node: g.add(*_operands(g, node))[:-1],
    ops.SUB: lambda g, node: g.subtract(*_operands(g, node))[:-1],
    ops.MUL: _multiply,
    ops.AND: partial(_bitwise, Gates.both),
    ops.OR: partial(_bitwise, Gates.either),
    ops.XOR: partial(_bitwise, Gates.differ),
    ops.NOT: lambda g, node: [bit ^ 1 for bit in g.arg(node.args[0], node.width)],
    **dict.fromkeys((ops.DIV, ops.MOD), _divide),
    **dict.fromkeys((ops.SHL, ops.SHR), _shift),
    **dict.fromkeys((ops.EQ, ops.NE, ops.LT, ops.LE), _compare),
    ops.MUX: lambda g, node: g.choose(g.words[node.args[0]][0], *_operands(g, node)[1:]),
    ops.SELECT: lambda g, node: g.select(node.args[0], _operands(g, node)[1:], node.width),
    ops.SLICE: lambda g, node: g.arg(node.args[0], node.width, node.attr),
    ops.CONCAT: _concat,
    ops.PARITY: lambda g, node: _fit([tree(g.differ, g.words[node.args[0]])], node.width),
    ops.READ: lambda g, node: g.select(node.args[1], g.state[node.args[0]], node.width),
    # `Gates` makes state itself, ahead of the logic.
    **dict.fromkeys((ops.REG, ops.STAGE, ops.MEMORY), lambda g, node: []),
}
