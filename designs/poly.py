"""A polynomial with design-time coefficients, and a way to build it for each kind of target."""

from itertools import accumulate

from hwgen import (
    Array,
    ExternalFunction,
    Input,
    Output,
    Signal,
    UInt,
    externmodule,
    implementation,
    instance,
    module,
    reference,
    stage,
)

U32 = UInt(32)
power = ExternalFunction("power", [U32, U32], U32, file="models/power.c")


@externmodule(verilog="rtl/power.sv", latency=2, clock="clk")
class Power:
    """A hard block that raises x to a power known at design time."""

    exp: int
    mode: str = "exp"

    x = Input(U32)
    y = Output(U32)

    @reference
    def model(self) -> None:
        self.y.drive(power(self.x, self.exp))


@module
class Poly:
    """c0 + c1*x + c2*x**2 + ... modulo 2**32, with every partial sum."""

    coefficients: tuple[int, ...] = (62, 42, 6, 3)

    x = Input(U32)
    y = Output(U32)
    taps = Output(lambda p: Array(U32, len(p.coefficients)))

    def __post_init__(self) -> None:
        if not self.coefficients:
            raise ValueError("a polynomial needs at least one coefficient")

    @reference
    def definition(self) -> None:
        self.sum_terms([self.x**i for i in range(len(self.coefficients))])

    @implementation("asic")
    def running_power(self) -> None:
        powers = [U32.const(1)]
        for _ in self.coefficients[1:]:
            powers.append(stage((powers[-1] * self.x).wrap(U32)))
        self.sum_terms(powers)

    @implementation("fpga")
    def hard_blocks(self) -> None:
        self.sum_terms([instance(Power(exp=i), x=self.x).y for i in range(len(self.coefficients))])

    def sum_terms(self, powers: list[Signal]) -> None:
        taps = [U32.wrap(s) for s in accumulate(c * p for c, p in zip(self.coefficients, powers))]
        self.taps.drive(taps)
        self.y.drive(taps[-1])
