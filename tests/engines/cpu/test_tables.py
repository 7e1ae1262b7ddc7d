import random

import pytest

from hwgen.engines.cpu import CpuProgram, machine
from hwgen.ir import Field, ops
from tests.engines.cpu.netlists import function_of, results

SHAPES = [(8, n) for n in (16, 64, 65, 128, 129, 256, 300, 512, 513)]
SHAPES += [(bits, n) for bits in (16, 32) for n in (9, 32, 33, 64, 100, 128, 256)]


@pytest.mark.slow
@pytest.mark.parametrize("avx512", [False, True])
def test_every_item_of_a_table_is_found_and_zero_past_its_end(avx512, monkeypatch):
    host = machine.host()
    if host.has_avx512 and not avx512:
        monkeypatch.setattr(
            machine, "host", lambda: host._replace(name="haswell", features="+avx2")
        )
    elif avx512 and not host.has_avx512:
        pytest.skip("this processor has no AVX-512")
    rng = random.Random(0)
    tables = [[rng.getrandbits(bits) for _ in range(count)] for bits, count in SHAPES]
    widths = [(len(table) - 1).bit_length() for table in tables]

    def body(b, x):
        return [
            b.apply(ops.SELECT, b.bits(x, 0, width), *map(b.const, table))
            for table, width in zip(tables, widths)
        ]

    program, xs = CpuProgram(function_of([Field(10)], body)), range(1024)
    assert results(program, xs) == [
        [(table + [0] * 1024)[x % 2**width] for x in xs] for table, width in zip(tables, widths)
    ]
    sizes = {word.bits for word in program.kernel(1024).circuit.words if word.op == "shuffle"}
    assert (16 in sizes) == avx512
