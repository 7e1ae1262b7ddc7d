"""One clock cycle of one lane, in machine words.

Besides the arithmetic in `instructions.py`, a circuit has these words, which each engine prints
for itself. A value in a port, a memory, a table or a call has at least 8 bits.

| op      | args         | attr             | meaning                                            |
|---------|--------------|------------------|----------------------------------------------------|
| const   |              | unsigned value   |                                                    |
| lane    |              |                  | The lane's number                                  |
| input   |              | port, offset     | Bytes of a row. The port after the last is `rst`   |
| output  | value        | port, offset     | Stores bytes of a row                              |
| state   |              | register         | Its value before the clock edge                    |
| commit  | value        | register         | Its value after it. The argument is never `state`  |
| table   | index        | `Table`          | An item. The 32-bit index is in range              |
| load    | index        | memory           | A row, before the clock edge. Likewise in range    |
| store   | index, value | memory, port     | Writes a row at the edge, after any earlier port   |
| require | failed       | requirement      | Counts a failure where the bit is set              |
| call    | elements     | `Callee`         | Its inputs' elements, in order                     |
| result  | call         | element          | One of its outputs' elements                       |

Arguments come before their users. The last words are each `store`, then each `commit`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hwgen.engines.llvm.words import Word, Words, ones
from hwgen.ir import Function, Node, Parameter


@dataclass(frozen=True, eq=False)
class Table:
    """Unsigned constants that all lanes share."""

    bits: int
    items: tuple[int, ...]


class Register(NamedTuple):
    bits: int
    init: int
    used: int
    """The bits above this many are always zero."""
    origin: tuple[int, int] = (0, 0)
    """The number of the lowered register that it came from, and the lowest bit that it holds."""
    resets: tuple[tuple[int, int], ...] = ()
    """For each of the CPU engine's `reset` words that sets it: the group, and the value."""

    def part(self, low: int, bits: int = 1) -> Register:
        """A register for some of its bits."""
        resets = tuple((group, value >> low & ones(bits)) for group, value in self.resets)
        used = min(max(self.used - low, 0), bits)
        return Register(bits, self.init >> low & ones(bits), used, (self.origin[0], low), resets)


class Bank(NamedTuple):
    """One limb of a netlist's memory, with two rows more than it has.

    Reads out of range go to the first extra row, which stays zero, and writes that must do
    nothing go to the second.
    """

    rows: int
    init: Table
    """Its first rows at power-up. The rest are zero."""

    @property
    def bits(self) -> int:
        return self.init.bits


class Callee(NamedTuple):
    """`void symbol(int64_t n, inputs..., outputs...)`, with element k of call i at `p[k*n + i]`."""

    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    function: Function | None = None
    """The user's function, whose symbol comes from `hwgen.foreign`."""
    symbol: str = ""
    definition: str = ""
    """Without a `function`, the LLVM IR that defines `symbol`, to put in the module once."""


@dataclass(frozen=True)
class Circuit:
    """Only what an output or a requirement depends on."""

    words: tuple[Word, ...]
    registers: tuple[Register, ...]
    memories: tuple[Bank, ...]
    requirements: tuple[Node, ...]

    @property
    def stateful(self) -> bool:
        return bool(self.registers or self.memories)

    @cached_property
    def users(self) -> list[list[int]]:
        """For each word, those that take it."""
        users: list[list[int]] = [[] for _ in self.words]
        for index, word in enumerate(self.words):
            for arg in dict.fromkeys(word.args):
                users[arg].append(index)
        return users

    @cached_property
    def other_end(self) -> dict[int, int]:
        """Maps each register's `commit` word to its `state` word, and back."""
        states = {word.attr: index for index, word in enumerate(self.words) if word.op == "state"}
        ends = {i: states[word.attr] for i, word in enumerate(self.words) if word.op == "commit"}
        return ends | {state: commit for commit, state in ends.items()}

    @cached_property
    def bits(self) -> int:
        """How many a lane computes in a cycle."""
        return sum(word.bits for word in self.words)

    def neighbours(self, index: int) -> list[int]:
        return [*self.words[index].args, *self.users[index]]

    @property
    def callees(self) -> list[Callee]:
        return list(dict.fromkeys(word.attr for word in self.words if word.op == "call"))


def pieces(members: set[int], near: Callable[[int], Iterable[int]]) -> Iterator[list[int]]:
    """The connected groups among some words, each in order."""
    left = set(members)
    for first in sorted(members):
        if first in left:
            left.remove(first)
            piece = [first]
            for index in piece:
                found = left.intersection(near(index))
                left -= found
                piece += found
            yield sorted(piece)


def cone(words: Sequence[Word], roots: Iterable[int]) -> set[int]:
    """Some words, and all that they are computed from in the same cycle."""
    found, stack = set[int](), list(roots)
    while stack:
        if (index := stack.pop()) not in found:
            found.add(index)
            stack += words[index].args
    return found


def prune(
    words: Sequence[Word],
    registers: Sequence[Register],
    memories: Sequence[Bank],
    requirements: Sequence[Node],
) -> Circuit:
    """The circuit of those words that an output or a requirement depends on."""
    writers: dict[tuple[str, int], list[int]] = {}
    stack = []
    for index, (op, bits, _, attr) in enumerate(words):
        if bits:
            continue
        if op == "commit":
            writers["state", attr] = [index]
        elif op == "store":
            writers.setdefault(("load", attr[0]), []).append(index)
        elif op != "call":
            stack.append(index)
    live = set()
    while stack:
        index = stack.pop()
        if index not in live:
            live.add(index)
            op, _, args, attr = words[index]
            stack += args
            if op == "state" or op == "load":
                stack += writers.pop((op, attr), ())
    last = {"store": 1, "commit": 2}
    order = sorted(sorted(live), key=lambda index: last.get(words[index].op, 0))
    new = {old: index for index, old in enumerate(order)}
    held: dict[int, int] = {}
    read: dict[int, int] = {}
    kept = []
    for old in new:
        op, bits, args, attr = words[old]
        if op == "state" or op == "commit":
            attr = held.setdefault(attr, len(held))
        elif op == "load":
            attr = read.setdefault(attr, len(read))
        elif op == "store":
            attr = (read[attr[0]], *attr[1:])
        kept.append(Word(op, bits, tuple([new[arg] for arg in args]), attr))
    return Circuit(
        tuple(kept),
        tuple(registers[old] for old in held),
        tuple(memories[old] for old in read),
        tuple(requirements),
    )


def rebuild(
    circuit: Circuit,
    b: Words,
    rule: Callable[[int, Word], int | None],
    registers: Sequence[Register] | None = None,
    new: list[int] | None = None,
) -> Circuit:
    """Makes a circuit again in `b`, word by word, and prunes it.

    `rule` sees each word's index, and the word with its arguments already made. It returns a word
    that stands for it, or None to keep it. A rule that looks further back than a word's arguments
    passes an empty `new`, which gets what stands for each word so far.
    """
    new = [] if new is None else new
    for index, (op, bits, args, attr) in enumerate(circuit.words):
        word = Word(op, bits, tuple([new[arg] for arg in args]), attr)
        made = rule(index, word)
        new.append(b.remake(word) if made is None else made)
    return prune(b.list, registers or circuit.registers, circuit.memories, circuit.requirements)
