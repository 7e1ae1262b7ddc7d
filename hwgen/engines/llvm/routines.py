"""Loops that multiply and divide numbers too wide for straight code, in 32-bit digits."""

from __future__ import annotations

from functools import cache

from hwgen.engines.llvm.circuit import Callee
from hwgen.engines.llvm.code import Code, Operand
from hwgen.ir import Parameter

_DIGIT = 0xFFFF_FFFF


class _Routine(Code):
    """A function with the batch ABI of `Callee`, whose parameters are numbers."""

    alignment = 4

    def __init__(self, name: str, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        self.symbol = "_".join(["hwgen", name, *map(str, (inputs | outputs).values())])
        self.lengths = inputs, outputs
        pointers = ", ".join(f"ptr %{name}" for name in inputs | outputs)
        super().__init__(f"internal void @{self.symbol}(i64 %n, {pointers}) noinline nounwind")

    def callee(self) -> Callee:
        inputs, outputs = (
            tuple(Parameter(32, length=n) for n in lengths.values()) for lengths in self.lengths
        )
        return Callee(inputs, outputs, None, self.symbol, self.end())

    def number(self, digits: int) -> str:
        """Zeroed space for a number of one lane's own."""
        pointer = self.reserve(f"[{digits} x i32]")
        self.clear(pointer, 4 * digits)
        return pointer

    def digit(self, number: str, k: Operand) -> str:
        return self.let(f"zext i32 {self.load(self.at(number, k, 'i32'), 'i32')} to i64")

    def set_digit(self, number: str, k: Operand, value: Operand) -> None:
        self.store(self.let(f"trunc i64 {value} to i32"), self.at(number, k, "i32"), "i32")

    def place(self, k: str, lane: str) -> str:
        """Where a parameter keeps a lane's digit."""
        return self.i64("add", self.i64("mul", k, "%n"), lane)

    def fetch(self, parameter: str, digits: int, lane: str, shift: Operand = 0) -> str:
        """A lane's number shifted left by less than a digit, with one digit more."""
        number, carry = self.reserve(f"[{digits + 1} x i32]"), self.variable(0)
        with self.loop(0, digits) as k:
            moved = self.i64("shl", self.digit(parameter, self.place(k, lane)), shift)
            self.set_digit(number, k, self.i64("or", moved, self.load(carry)))
            self.store(self.i64("lshr", moved, 32), carry)
        self.set_digit(number, digits, self.load(carry))
        return number

    def accumulate(self, op: str, total: str, y: str, digits: Operand, factor: Operand) -> str:
        """Adds or subtracts `factor * y` in place, and gives what is left for the next digit."""
        carry = self.variable(0)
        with self.loop(0, digits) as k:
            term = self.i64("add", self.i64("mul", self.digit(y, k), factor), self.load(carry))
            result = self.i64(op, self.digit(total, k), self.i64("and", term, _DIGIT))
            self.set_digit(total, k, result)
            over = self.i64("and", self.i64("lshr", result, 32), 1)
            self.store(self.i64("add", self.i64("lshr", term, 32), over), carry)
        return self.load(carry)


@cache
def multiply(x_digits: int, y_digits: int, digits: int) -> Callee:
    """The low digits of a product."""
    f = _Routine("multiply", {"x": x_digits, "y": y_digits}, {"product": digits})
    with f.loop(0, "%n") as lane:
        y, total = f.fetch("%y", y_digits, lane), f.number(max(x_digits + y_digits, digits))
        with f.loop(0, x_digits) as k:
            row = f.at(total, k, "i32")
            factor = f.digit("%x", f.place(k, lane))
            f.set_digit(row, y_digits, f.accumulate("add", row, y, y_digits, factor))
        with f.loop(0, digits) as k:
            f.set_digit("%product", f.place(k, lane), f.digit(total, k))
    return f.callee()


@cache
def divide(x_digits: int, y_digits: int) -> Callee:
    """Long division by a number that is not zero, a digit of the quotient at a time."""
    outputs = {"quotient": x_digits, "remainder": y_digits}
    f = _Routine("divide", {"x": x_digits, "y": y_digits}, outputs)
    with f.loop(0, "%n") as lane:
        highest = f.variable(0)
        with f.loop(0, y_digits) as k:
            used = f.i64("icmp ne", f.digit("%y", f.place(k, lane)), 0)
            f.store(f.choose(used, k, f.load(highest)), highest)
        top = f.load(highest)
        length = f.i64("add", top, 1)
        leading = f.i64("or", f.digit("%y", f.place(top, lane)), 1)
        shift = f.i64("sub", f.let(f"call i64 @llvm.ctlz.i64(i64 {leading}, i1 0)"), 32)
        y, rest = f.fetch("%y", y_digits, lane, shift), f.number(x_digits + y_digits + 1)
        f.copy(rest, f.fetch("%x", x_digits, lane, shift), 4 * (x_digits + 1))
        with f.loop(0, x_digits) as step:
            k = f.i64("sub", x_digits - 1, step)
            digit = f.variable(0)
            with f.when(f.i64("icmp slt", f.i64("add", k, top), x_digits)):
                _divide_step(f, f.at(rest, k, "i32"), y, top, length, digit)
            f.set_digit("%quotient", f.place(k, lane), f.load(digit))
        with f.loop(0, y_digits) as k:
            pair = f.load(f.at(rest, k, "i32"))
            f.set_digit("%remainder", f.place(k, lane), f.i64("lshr", pair, shift))
    return f.callee()


def _divide_step(f: _Routine, rest: str, y: str, top: str, length: str, digit: str) -> None:
    # With the divisor's top bit set, a guess from the leading digits is at most two too large.
    guess = f.i64("udiv", f.load(f.at(rest, top, "i32")), f.digit(y, top))
    guess = f.i64("smin", guess, _DIGIT)
    f.store(guess, digit)
    borrowed = f.accumulate("sub", rest, y, length, guess)
    head = f.variable(f.i64("sub", f.digit(rest, length), borrowed))
    with f.loop(0, 2), f.when(f.i64("icmp slt", f.load(head), 0)):
        carried = f.accumulate("add", rest, y, length, 1)
        f.store(f.i64("add", f.load(head), carried), head)
        f.store(f.i64("sub", f.load(digit), 1), digit)
    f.set_digit(rest, length, 0)
