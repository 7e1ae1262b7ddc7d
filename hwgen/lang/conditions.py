"""`when`, `elsewhen` and `otherwise`, and which paths through them a set of drives covers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from hwgen.errors import DesignError, here
from hwgen.lang.body import current
from hwgen.lang.integers import Bit, condition
from hwgen.lang.signal import Signal


@dataclass(eq=False)
class Chain:
    """A `when` and the branches that continue it."""

    parent: Branch | None
    untaken: Signal
    """Where the parent holds and no branch so far does."""
    branches: int = 0
    complete: bool = False


@dataclass(eq=False)
class Branch:
    chain: Chain
    taken: Signal


def enabled() -> Signal:
    """Where the code being elaborated applies."""
    branch: Branch | None = current().branch
    return branch.taken if branch else Bit.const(1)


def when(c: Any) -> AbstractContextManager[None]:
    """Conditions the drives, writes and requirements inside on a Bit."""
    return _Block(Chain(current().branch, enabled()), condition(c))


def elsewhen(c: Any) -> AbstractContextManager[None]:
    """Like `when`, where no earlier branch was taken."""
    return _Block(_open_chain("elsewhen"), condition(c))


def otherwise() -> AbstractContextManager[None]:
    """Where no earlier branch was taken."""
    chain = _open_chain("otherwise")
    chain.complete = True
    return _Block(chain, Bit.const(1))


def _open_chain(what: str) -> Chain:
    chain: Chain | None = current().chain
    if chain is None or chain.complete:
        raise DesignError(
            f"{what} has no when to continue", hint="put it straight after a `with when(c):` block"
        )
    return chain


class _Block:
    """What `when` gives. Unless a `with` enters it, it would condition nothing, silently."""

    def __init__(self, chain: Chain, c: Signal) -> None:
        self.body, self.chain, self.c = current(), chain, c
        self.where, self.entered = here(), False
        self.body.checks.append(self._check)

    def __enter__(self) -> None:
        self.entered = True
        self.body.branch, self.body.chain = Branch(self.chain, self.chain.untaken & self.c), None
        self.chain.untaken &= ~self.c
        self.chain.branches += 1

    def __exit__(self, *_: object) -> None:
        self.body.branch, self.body.chain = self.chain.parent, self.chain

    def _check(self) -> None:
        if not self.entered:
            raise DesignError(
                "this condition has no block", hint="write `with when(c):`", where=self.where
            )


def covered(branches: Iterable[Branch | None]) -> set[Branch | None]:
    """The branches on every path through which one of these lies. None is the whole body."""
    done: set[Branch | None] = set()
    counts: Counter[Chain] = Counter()
    pending = list(branches)
    while pending:
        branch = pending.pop()
        if branch not in done:
            done.add(branch)
            if branch:
                counts[branch.chain] += 1
                if branch.chain.complete and counts[branch.chain] == branch.chain.branches:
                    pending.append(branch.chain.parent)
    return done
