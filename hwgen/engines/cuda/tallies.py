"""Counting failed requirements in a kernel: in each thread, then each block, then the GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

from hwgen.engines.cuda.abi import LAST_RANK, TALLY_SIZE, Variant
from hwgen.engines.cuda.code import GLOBAL, SHARED, KernelCode
from hwgen.engines.llvm.code import Operand
from hwgen.ir import Node

_MOST_SHARED = 1024
"""Past this many requirements, a thread adds the rest straight to the GPU's tallies."""


class Tallies:
    def __init__(
        self, f: KernelCode, requirements: Sequence[Node], thread: str, variant: Variant
    ) -> None:
        self.f, self.requirements, self.thread, self.variant = f, requirements, thread, variant
        self.own = [(f.variable(0), f.variable(0)) for _ in requirements]
        self.shared = min(len(requirements), _MOST_SHARED)
        kind = f"[{TALLY_SIZE * self.shared} x i8]"
        declaration = f"@block_tallies = internal addrspace(3) global {kind} undef, align 8"
        self.globals = [declaration] if self.shared else []

    def clear(self) -> bool:
        """Zeroes the block's tallies. Says whether there are any, which then need a barrier."""
        f = self.f
        if self.shared:
            with f.each(self.thread, 2 * self.shared, self.variant.threads) as k:
                f.write(0, f.item("@block_tallies", k, 64, SHARED), 64, SHARED)
        return bool(self.shared)

    def count(self, failed: Mapping[int, str], cycle: str, lane: str, real: str) -> None:
        """`failed` has a bit for each requirement. While all hold, this costs one branch."""
        f = self.f
        if not failed:
            return
        some = reduce(lambda a, b: f.let(f"or i1 {a}, {b}"), failed.values())
        with f.when(f.let(f"and i1 {some}, {real}")):
            now, rank = f.i64("sub", cycle, "%first_input"), f.linear("%rank", lane, "%lane_rank")
            for number, bit in failed.items():
                times, best = self.own[number]
                row = f.linear(now, "%aligned", -self.requirements[number].attr.latency)
                counts = f.let(f"and i1 {bit}, {f.i64('icmp ult', row, '%rows')}")
                score = f.i64("sub", LAST_RANK, f.linear(rank, row, "%row_rank"))
                f.store(f.i64("add", f.load(times), f.choose(counts, 1, 0)), times)
                f.store(f.i64("smax", f.load(best), f.choose(counts, score, 0)), best)

    def flush(self) -> None:
        f = self.f
        for number, (times, best) in enumerate(self.own):
            self.add(
                f.load(times), f.load(best), number, SHARED if number < self.shared else GLOBAL
            )
        if self.shared:
            f.barrier()
            with f.each(self.thread, self.shared, self.variant.threads) as k:
                times, best = (f.read(at, 64, SHARED) for at in self.fields(k, SHARED))
                self.add(times, best, k, GLOBAL)

    def fields(self, number: Operand, space: str) -> tuple[str, str]:
        f = self.f
        tallies = "@block_tallies" if space == SHARED else f.pointer("%tallies")
        times = f.item(tallies, number, 8 * TALLY_SIZE, space)
        return times, f.item(times, 1, 64, space)

    def add(self, times: str, best: str, number: Operand, space: str) -> None:
        f = self.f
        system = space == GLOBAL and (self.variant.shared_tallies or bool(self.variant.peers))
        with f.when(f.i64("icmp ne", times, 0)):
            for op, pointer, value in zip(
                ("add", "max"), self.fields(number, space), (times, best)
            ):
                f.atomic(op, pointer, value, space, system)
