import random
from itertools import product

import pytest

from hwgen.engines.cpu import CpuProgram
from hwgen.engines.llvm.arithmetic import LOWERINGS
from hwgen.engines.llvm.lower import STRUCTURE, lower
from hwgen.ir import Contents, Field, Node, Register, ops, span
from tests.engines.cpu.netlists import corner, function_of, results


def count(circuit, op, bits):
    return sum(word.op == op and word.bits == bits for word in circuit.words)


def test_every_operation_of_a_flat_netlist_has_a_lowering():
    assert set(LOWERINGS) == {op for op in ops.OPS.values() if op.evaluate} - {ops.CASE}
    assert set(STRUCTURE) | set(LOWERINGS) == set(ops.OPS.values()) - {
        ops.INSTANCE,
        ops.WIRE,
        ops.CASE,
        ops.CROSSING,
    }


def arithmetic(b, x, y):
    return [b.apply(op, x, y) for op in (ops.MUL, ops.DIV, ops.MOD)]


def expected_arithmetic(xs, ys):
    pairs = list(zip(xs, ys))
    quotients, remainders = zip(*[divmod(x, y) if y else (0, 0) for x, y in pairs])
    return [[x * y for x, y in pairs], list(quotients), list(remainders)]


@pytest.mark.slow
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("widths", [(23, 23), (24, 9), (31, 31), (32, 32), (64, 64), (256, 130)])
def test_products_and_quotients_are_exact(widths, signed):
    rng = random.Random(widths[0])
    ys = [corner(rng, widths[1], signed) for _ in range(3000)]
    lo, hi = span(widths[0], signed)
    # Just either side of a multiple is where an estimate of the quotient goes wrong.
    xs = [corner(rng, widths[0], signed) // (y or 1) * y + rng.choice((-1, 0, 1)) for y in ys]
    xs = [min(max(x, lo), hi) for x in xs]
    program = CpuProgram(function_of([Field(w, signed) for w in widths], arithmetic))
    assert results(program, xs, ys) == expected_arithmetic(xs, ys)


def test_long_division_corrects_its_guesses():
    digits = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)
    numbers = [sum(d << 32 * k for k, d in enumerate(ds)) for ds in product(digits, repeat=4)]
    xs, ys = zip(*product(numbers, numbers[:125]))
    program = CpuProgram(function_of([Field(128), Field(128)], arithmetic))
    assert results(program, xs[::7], ys[::7]) == expected_arithmetic(xs[::7], ys[::7])


@pytest.mark.parametrize("divisor", [3, 2**64 - 1, 2**127 + 1, 2**255 - 19, -(10**30)])
def test_a_wide_value_divides_by_a_constant(divisor):
    rng = random.Random(0)
    xs = [corner(rng, 400, True) // divisor * divisor // 2 * 2 + k % 3 for k in range(500)]
    netlist = function_of([Field(402, True)], lambda b, x: arithmetic(b, x, b.const(divisor)))
    assert results(CpuProgram(netlist), xs) == expected_arithmetic(xs, [divisor] * len(xs))


@pytest.mark.slow
def test_the_widest_scalars():
    def body(b, x, y, n):
        half = b.apply(ops.MUL, x, y, width=65_536)
        return [half, b.apply(ops.MOD, x, y), b.apply(ops.SHR, x, n), b.apply(ops.POPCOUNT, x)]

    rng = random.Random(0)
    xs, ys = [2**65_536 - 1, rng.getrandbits(65_536)], [2**40_000 - 1, rng.getrandbits(39_000)]
    ns = [65_535, 12_345]
    program = CpuProgram(function_of([Field(65_536), Field(40_000), Field(17)], body))
    expected = [(x * y % 2**65_536, x % y, x >> n, x.bit_count()) for x, y, n in zip(xs, ys, ns)]
    assert list(zip(*results(program, xs, ys, ns))) == expected


@pytest.mark.parametrize("width", [17, 24, 25, 31, 32])
def test_bit_length_is_not_rounded_up(width):
    xs = [(1 << k) - less for k in range(width + 1) for less in (1, 2, 129) if less <= 1 << k]
    netlist = function_of([Field(width)], lambda b, x: [b.apply(ops.BIT_LENGTH, x)])
    assert results(CpuProgram(netlist), xs) == [[x.bit_length() for x in xs]]


@pytest.mark.parametrize(
    ("width", "length"),
    [(1, 32), (4, 16), (8, 100), (8, 129), (8, 255), (8, 256), (12, 20), (32, 32)],
)
def test_a_table_gives_each_item_and_zero_outside(width, length):
    rng = random.Random(length)
    items = [rng.getrandbits(width) for _ in range(length)]

    def body(b, index):
        inside = b.bits(index, 0, length.bit_length() - 1)
        return [b.apply(ops.SELECT, i, *map(b.const, items)) for i in (index, inside)]

    xs = range(-256, 256)
    assert results(CpuProgram(function_of([Field(9, True)], body)), xs) == [
        [items[x] if 0 <= x < length else 0 for x in xs],
        [items[x % (1 << length.bit_length() - 1)] for x in xs],
    ]


def test_a_sum_of_powers_takes_one_multiplication_a_degree():
    coefficients = (7, 0, 4, -3, 11, 1, 9)

    def body(b, x):
        power, total = b.const(1), b.const(0)
        for c in coefficients:
            total = b.apply(ops.ADD, total, b.apply(ops.MUL, power, b.const(c), width=32), width=32)
            power = b.apply(ops.MUL, power, x, width=32)
        return [total]

    netlist, xs = function_of([Field(32)], body), [0, 1, 2, 12345, 2**32 - 1]
    assert count(lower(netlist), "mul", 32) == 6
    expected = [sum(c * x**k for k, c in enumerate(coefficients)) % 2**32 for x in xs]
    assert results(CpuProgram(netlist), xs) == [expected]


def test_nested_selects_choose_each_value_once():
    def body(b, choices, x, y):
        value = x
        for k in range(8):
            value = b.apply(ops.MUX, b.bits(choices, k, 1), (y, x, b.const(0))[k % 3], value)
        return [b.apply(ops.MUL, value, b.apply(ops.MUL, x, y, width=32), width=32)]

    program = CpuProgram(function_of([Field(8), Field(32), Field(32)], body))
    assert count(program.kernel(256).circuit, "select", 32) == 2
    expected = [15 * (5, 3, 0)[(c.bit_length() - 1) % 3] if c else 45 for c in range(256)]
    assert results(program, range(256), [3] * 256, [5] * 256) == [expected]


@pytest.mark.parametrize("lanes", [1, 40])
def test_a_write_takes_its_address_and_data_from_before_the_edge(lanes):
    def body(b, x):
        late = b.append(Node(ops.STAGE, 8, False, (x,), Register(0)))
        ports = (b.const(0), late, late, b.const(1))
        memory = b.append(Node(ops.MEMORY, 8, False, ports, Contents(254)))
        return [b.append(Node(ops.READ, 8, False, (memory, x)))]

    xs = [x for x in (5, 6, 7, 5, 7, 9) for _ in range(lanes)]
    expected = [y for y in (0, 0, 0, 5, 7, 0) for _ in range(lanes)]
    assert results(CpuProgram(function_of([Field(8)], body)), xs, lanes=lanes) == [expected]


def test_a_shift_by_an_amount_that_folds_to_a_huge_constant():
    def body(b, x):
        amount = b.apply(ops.NOT, b.apply(ops.XOR, x, x), width=64)
        return [b.apply(ops.SHL, x, amount, attr=64, width=64)]

    assert results(CpuProgram(function_of([Field(64)], body)), [1, 5]) == [[0, 0]]


@pytest.mark.parametrize(
    ("width", "size", "step"), [(250, 32, 5), (100, 5, 3), (4, 1, 0), (7, 1, 1)]
)
def test_a_part_at_an_index_needs_no_shift(width, size, step):
    def body(b, x, index):
        amount = b.apply(ops.CONCAT, index, b.const(0), attr=(5, step)) if step else index
        return [b.apply(ops.SHR, x, amount, width=size)]

    program, rng = CpuProgram(function_of([Field(width), Field(5)], body)), random.Random(0)
    words = program.kernel(1000).circuit.words
    assert all(words[word.args[1]].op == "const" for word in words if word.op == "lshr")
    xs, indices = [rng.getrandbits(width) for _ in range(320)], [*range(32)] * 10
    expected = [(x >> (index << step)) % 2**size for x, index in zip(xs, indices)]
    assert results(program, xs, indices) == [expected]
