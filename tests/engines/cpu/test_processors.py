import pytest

from hwgen.engines.cpu import CpuProgram, machine
from hwgen.engines.cpu.kernel import Kernel, Style
from hwgen.engines.cpu.machine import Processor
from hwgen.engines.llvm.lower import lower
from hwgen.ir import Field
from tests.engines.cpu.netlists import (
    BITS,
    MIXED,
    NARROW,
    RandomNetlist,
    WithMaskRegisters,
    assert_runs_as_python,
    crc_on_words,
    function_of,
)

pytestmark = pytest.mark.slow

ELF_MACHINES = {
    Processor("x86_64-unknown-linux-gnu", "haswell", "+avx2"): 62,
    Processor("x86_64-unknown-linux-gnu", "icelake-server", "+avx2,+avx512bw"): 62,
    Processor("aarch64-unknown-linux-gnu", "neoverse-n1"): 183,
}


def netlist(seed):
    if seed == "crc":
        return function_of([Field(64)], crc_on_words)
    return RandomNetlist(seed, (NARROW, MIXED, BITS)[seed % 3]).make(70)


@pytest.mark.parametrize("seed", [*range(3), "crc"])
@pytest.mark.parametrize("processor", ELF_MACHINES, ids=lambda processor: processor.name)
def test_kernels_compile_for_other_processors(processor, seed):
    design = netlist(seed)
    for style in Style:
        code = Kernel(design, lower(design), style, processor).object_code()
        assert code[:4] == b"\x7fELF"
        assert int.from_bytes(code[18:20], "little") == ELF_MACHINES[processor]


@pytest.mark.parametrize("seed", [*range(9), "crc"])
@pytest.mark.parametrize("vector_bits", [128, 512])
def test_the_code_for_other_vector_lengths_is_right_on_this_host(vector_bits, seed, monkeypatch):
    host = machine.host()
    processor = WithMaskRegisters(*host) if vector_bits == 512 else Processor(host.triple, "")
    assert processor.vector_bits == vector_bits
    monkeypatch.setattr(machine, "host", lambda: processor)
    assert_runs_as_python(CpuProgram(netlist(seed)), 3, 70, seed)
