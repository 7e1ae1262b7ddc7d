"""Evaluating sums of powers of one word by Horner's rule, where that multiplies less."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from hwgen.engines.llvm.circuit import Circuit, rebuild
from hwgen.engines.llvm.words import Word, Words, ones

_HIGHEST_DEGREE = 64


class _Polynomial(NamedTuple):
    variable: int | None
    """A word, unless this is a constant."""
    coefficients: Sequence[int]
    """Lowest first."""


def use_horner(circuit: Circuit) -> Circuit:
    words = circuit.words
    forms: dict[int, _Polynomial] = {}
    for index, word in enumerate(words):
        if word.op in ("add", "sub", "mul", "shl") and (form := _form(word, words, forms)):
            forms[index] = form
    if all(len(form.coefficients) <= 3 for form in forms.values()):
        return circuit
    roots = {a for i, word in enumerate(words) if i not in forms for a in word.args if a in forms}
    saved = Counter(form.variable for i, form in forms.items() if words[i].op == "mul")
    for root in roots:
        saved[forms[root].variable] -= len(forms[root].coefficients) - 1
    b = Words()
    made: dict[int | None, int] = {}

    def rule(index: int, word: Word) -> int | None:
        if index not in roots or saved[forms[index].variable] <= 0:
            if index in saved:
                made[index] = b.make(*word)
            return None
        total = b.const(0, word.bits)
        for coefficient in reversed(forms[index].coefficients):
            total = b.binary("mul", total, made[forms[index].variable])
            total = b.immediate("add", total, coefficient)
        made[index] = total = b.stored(total)
        return total

    return rebuild(circuit, b, rule)


def _form(word: Word, words: Sequence[Word], forms: dict[int, _Polynomial]) -> _Polynomial | None:
    x, y = [
        _Polynomial(None, [words[arg].attr])
        if words[arg].op == "const"
        else forms.get(arg) or _Polynomial(arg, [0, 1])
        for arg in word.args
    ]
    if x.variable != y.variable and None not in (x.variable, y.variable):
        return None
    xs, ys = x.coefficients, y.coefficients
    if word.op == "shl":
        if y.variable is not None:
            return None
        result = [c << ys[0] for c in xs]
    elif word.op == "mul":
        if len(xs) + len(ys) - 2 > _HIGHEST_DEGREE:
            return None
        result = [0] * (len(xs) + len(ys) - 1)
        for i, c in enumerate(xs):
            if c:
                result[i : i + len(ys)] = [r + c * d for r, d in zip(result[i:], ys)]
    else:
        sign = 1 if word.op == "add" else -1
        result = [c + sign * d for c, d in zip_longest(xs, ys, fillvalue=0)]
    variable = y.variable if x.variable is None else x.variable
    return _Polynomial(variable, [c & ones(word.bits) for c in result])
