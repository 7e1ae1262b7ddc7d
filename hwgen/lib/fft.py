"""The fast Fourier transform, at one sample a cycle."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hwgen.errors import DesignError, suggest
from hwgen.lang import (
    Bit,
    Complex,
    Fixed,
    Input,
    Memory,
    Output,
    Reg,
    Rounding,
    Signal,
    SInt,
    UInt,
    Wire,
    concat,
    delay,
    implementation,
    module,
    mux,
    reference,
)
from hwgen.lib import rams
from hwgen.lib.counter import counting
from hwgen.lib.parameters import make_ints

_LARGEST = 1 << 16
_WIDTHS = range(6, 49)
"""With fewer bits, rounding errors could overflow. With more, doubles are too coarse for sines."""
_ORDERS = ("natural", "bit_reversed")

_Line = Callable[[Signal, int], Signal]


@module
class Fft:
    """The discrete Fourier transform of each frame of `size` samples, at one sample a cycle.

    The first frame starts at the end of a reset. y gives the transform of the frame that came
    `lag` samples earlier, and is 0 until then. It never overflows. Each value is within
    `0.75 * log2(size)` units in the last place of the exact one, or if it is not scaled, `size`
    times that.

    Args:
        size: The number of points, which is a power of two from 2 to 65,536.
        type: The type of x: a `Complex` of an `SInt` or a signed `Fixed`, of 6 to 48 bits.
        inverse: Whether it is the inverse transform.
        scaled: Whether the result is divided by `size`. Then y has one more integer bit than x.
            Otherwise it has `log2(size) + 1` more.
        order: `"natural"`, or `"bit_reversed"`, which needs no memory for sorting the result.

    Example:
        >>> from hwgen import *
        >>> from hwgen.lib import Fft
        >>> fft = Fft(size=4, type=Complex(SInt(8)), scaled=False)
        >>> x = [1, 2, 3, 4] + [0] * fft.lag
        >>> Model(fft, engine="python")(x=x).y[fft.lag :].tolist()
        [(10+0j), (-2+2j), (-2+0j), (-2-2j)]
    """

    size: int
    type: Complex = Complex(Fixed(16, 15))
    inverse: bool = False
    scaled: bool = True
    order: str = "natural"

    x = Input(lambda p: p.type)
    y = Output(lambda p: p._result_type())

    def __post_init__(self) -> None:
        make_ints(self, "size", least=2)
        if self.size.bit_count() > 1 or self.size > _LARGEST:
            raise DesignError(
                f"Fft's size must be a power of two up to {_LARGEST:,}, not {self.size:,}",
                hint="pad each frame with zeros",
            )
        part = self.type.part if isinstance(self.type, Complex) else None
        if not (isinstance(part, SInt | Fixed) and part.signed and part.width in _WIDTHS):
            raise DesignError(
                f"Fft takes a Complex of an SInt or a signed Fixed, of {_WIDTHS[0]} to "
                f"{_WIDTHS[-1]} bits, not {self.type!r}",
                hint="such as Complex(Fixed(16, 15)); a real signal can drive it",
            )
        for name in ("inverse", "scaled"):
            if getattr(self, name) not in (True, False):
                raise DesignError(f"Fft's {name} is True or False, not {getattr(self, name)!r}")
        if self.order not in _ORDERS:
            raise DesignError(f"Fft has no order {self.order!r}", hint=suggest(self.order, _ORDERS))

    @property
    def lag(self) -> int:
        """The samples between the start of a frame in x, and that of its transform in y."""
        return self.size * (2 if self.order == "natural" else 1)

    @reference
    def delay_feedback(self) -> None:
        """Decimation in frequency, with a delay line for each butterfly."""
        z = self._transform(delay, self._twiddle)
        if self.order == "natural":
            time = counting(2 * self.size, Bit.const(1))
            place, half = time[:-1], time[-1]
            frames = Memory(z.type, 2 * self.size)
            frames.write(concat(half, place[::-1]), z)
            z = frames[concat(~half, place)]
        self._answer(z)

    @implementation("fpga")
    def block_ram(self) -> None:
        """What a reset leaves in the RAMs comes out before the first frame, so it is hidden."""

        def line(z: Signal, cycles: int) -> Any:
            return rams.line(f"line_{cycles}", delay(z), cycles - 1)

        z = self._transform(line, self._twiddle_read_ahead)
        self._answer(self._sorted_in_place(z) if self.order == "natural" else z)

    def _transform(self, line: _Line, twiddle: Callable[[Signal], Signal]) -> Signal:
        """In bit-reversed order, `size` samples late."""
        # Each step makes four transforms a quarter as long, with two butterflies and a rotation.
        z = self.x.wrap(self._widened(0))
        for bits in range(self._bits, 0, -2):
            size, time = 1 << bits, counting(1 << bits, Bit.const(1))
            z = self._butterfly(z, size // 2, time[-1], line)
            if size > 2:
                turned = z * (1j if self.inverse else -1j)
                z = mux(time[-2:] == 1, turned, z).wrap(z.type)
                z = self._butterfly(z, size // 4, time[-2], line)
            if size > 4:
                z = self._rotate(z, twiddle(time), self._bits - bits + 2)
        return delay(z.wrap(self.y.type, rounding=Rounding.NEAREST_EVEN))  # type: ignore[no-any-return]

    def _sorted_in_place(self, z: Signal) -> Any:
        """Each word takes the place of one that was just read, so one frame of RAM is enough."""
        if self.size == 2:
            return delay(z, 2)
        time = Reg(UInt(self._bits + 1), init=rams.READ_CYCLES)
        time.drive((time + 1).wrap(time.type))
        read = mux(time[-1], time[:-1][::-1], time[:-1])
        return rams.ram("frame", z, Bit.const(1), delay(read, rams.READ_CYCLES), read)

    def _answer(self, z: Signal) -> None:
        ends = counting(self.size, Bit.const(1)).all()
        started = delay(Bit.const(1), self.lag // self.size, enable=ends)
        self.y.drive(mux(started, z, z.type.const(0)))

    def _butterfly(self, z: Signal, apart: int, is_second: Signal, line: _Line) -> Signal:
        """Gives the sums of samples that are so far apart, and then their differences."""
        part = z.real.type
        assert isinstance(part, Fixed)
        stored = Wire(Complex(Fixed(part.width + 1, part.frac)))
        old = line(stored, apart)
        stored.drive(mux(is_second, old - z, z).wrap(stored.type))
        result = mux(is_second, old + z, old).wrap(stored.type)
        return result.view(Complex(Fixed(part.width + 1, part.frac + self.scaled)))

    def _factors(self, size: int) -> NDArray[Any]:
        """The one for each cycle of a step. Its butterflies are 3/4 of `size` behind."""
        quarter, n = divmod((np.arange(size) + size // 4) % size, size // 4)
        turns = n * np.array([0, 2, 1, 3])[quarter] / size
        return self._factor_type.quantize(np.exp((2j if self.inverse else -2j) * np.pi * turns))

    def _twiddle(self, time: Signal) -> Signal:
        size = 1 << time.type.width
        return Memory(self._factor_type, size, self._factors(size).tolist())[time]

    def _twiddle_read_ahead(self, time: Signal) -> Signal:
        size, part = 1 << time.type.width, self._factor_type.part
        factors = np.roll(self._factors(size), -rams.READ_CYCLES) * 2.0**part.frac
        span = 1 << part.width
        words = (int(z.real) % span + int(z.imag) % span * span for z in factors)
        word = rams.table(f"twiddles_{size}", words, 2 * part.width, time)
        return self._factor_type(re=word[: part.width].view(part), im=word[part.width :].view(part))

    def _rotate(self, z: Signal, factor: Signal, butterflies: int) -> Signal:
        """A rotation can make a part larger by a factor of up to the root of 2: one more bit."""
        if not self.scaled:
            return (z * factor).wrap(self._widened(butterflies + 1), rounding=Rounding.NEAREST_UP)
        type = self._widened(1, frac=1)
        product = z.wrap(type, rounding=Rounding.NEAREST_EVEN) * factor
        return product.wrap(type, rounding=Rounding.NEAREST_UP)

    @property
    def _factor_type(self) -> Complex:
        return Complex(Fixed(self.type.part.width + 2, self.type.part.width))

    @property
    def _bits(self) -> int:
        return self.size.bit_length() - 1

    def _widened(self, whole: int, frac: int = 0) -> Complex:
        """The type of x, with more bits before its point and after it."""
        return Complex(Fixed(self.type.part.width + whole + frac, self.type.part.frac + frac))

    def _result_type(self) -> Complex:
        type = self._widened(1 if self.scaled else self._bits + 1)
        return type if isinstance(self.type.part, Fixed) else Complex(SInt(type.part.width))
