import re
from pathlib import Path

import pytest

from designs.poly import Poly
from hwgen import DesignError
from hwgen.cli.loading import load_design
from hwgen.compiler import compile_design, compile_reference
from hwgen.engines.cuda.abi import MOST_PORTS, Variant
from hwgen.engines.cuda.compiler import Kernel, lowered
from hwgen.ir import Field, Netlist, Node, Port, ops
from hwgen.running.engines import flat
from tests.engines.cuda.designs import Halve, Histogram, Lookup

FILES = sorted((Path(__file__).parents[3] / "designs").glob("*.py"))
EXAMPLES = [
    path for path in FILES if re.search(r"^(@module|top\b)", path.read_text(), re.MULTILINE)
]
EM_CUDA = 190


def kernel_of(netlist, **choices):
    netlist = flat(netlist)
    return Kernel(netlist, lowered(netlist), Variant(**choices), 90)


def ptx_of(design, **choices):
    return kernel_of(compile_reference(design), **choices).ptx()


def assert_links(kernel):
    cubin = kernel.cubin()
    assert cubin[:4] == b"\x7fELF"
    assert cubin[18] == EM_CUDA
    assert 90 in cubin[48:50], "the ELF flags name the architecture"


@pytest.mark.slow
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_links_to_an_sm_90_cubin(path):
    assert_links(kernel_of(compile_reference(load_design(str(path)))))


@pytest.mark.parametrize("block", [(256, 1, 1), (32, 8, 4)])
def test_a_c_model_links_beside_the_kernel(block):
    kernel = kernel_of(compile_design(Poly(), "fpga", None), block=block)
    assert kernel.foreign
    assert_links(kernel)


def test_the_most_ports_link_and_one_more_is_refused():
    def with_ports(count):
        ports = tuple(Port(f"x{k}", (Field(8),)) for k in range(count))
        netlist = Netlist("Many", ports[1:], ports[:1], (Node(ops.INPUT, 8, attr=count - 2),), (0,))
        return Kernel(netlist, lowered(netlist), Variant(), 90)

    assert_links(with_ports(MOST_PORTS))
    with pytest.raises(DesignError, match="a GPU kernel takes 1,359"):
        with_ports(MOST_PORTS + 1)


def test_ptx_has_the_launch_bounds_and_the_cluster():
    ptx = ptx_of(Poly(), block=(32, 4, 2), cluster=(2, 2, 1))
    assert ".reqntid 32, 4, 2" in ptx
    assert ".reqnctapercluster 2, 2, 1" in ptx
    assert "cluster" not in ptx_of(Poly())


def test_only_inputs_that_nothing_else_writes_are_loaded_read_only():
    def loads(ptx):
        return set(re.findall(r"ld\.global(\.nc)?\.[bu](\d+)", ptx))

    assert loads(ptx_of(Poly())) == {(".nc", "32")}
    assert loads(ptx_of(Poly(), peers=frozenset({0}))) == {("", "32")}
    # The 16-bit loads are of the memory, and once of its initial contents.
    assert ("", "16") in loads(ptx_of(Histogram()))


def test_an_array_is_stored_in_vectors_where_its_address_allows():
    assert "st.global.v4.b32" in ptx_of(Poly())
    assert "st.global.v" not in ptx_of(Poly(), alignment=4)


def test_failures_are_reduced_in_shared_memory_behind_a_barrier():
    steps = r"atom\.shared\.add|bar\.sync|atom\.\S*add"
    assert re.findall(steps, ptx_of(Halve())) == [
        "bar.sync",
        "atom.shared.add",
        "bar.sync",
        "atom.global.add",
    ]


def test_atomics_on_a_peer_buffer_have_system_scope():
    ptx = ptx_of(Halve(), shared_tallies=True)
    assert set(re.findall(r"atom\.(?!shared)\w+\.\w+", ptx)) == {"atom.sys.add", "atom.sys.max"}


def test_a_small_table_is_read_from_shared_memory_behind_a_barrier():
    steps = re.findall(r"st\.shared|bar\.sync|ld\.shared", ptx_of(Lookup()))
    assert list(dict.fromkeys(steps)) == ["st.shared", "bar.sync", "ld.shared"]
