"""Structs, wide integers and small floats. tests/lang/test_external.py runs them on the engines."""

import ctypes
import enum

import ml_dtypes
import numpy as np
import pytest

from hwgen import (
    BF16,
    FP8_E4M3,
    FP16,
    FP32,
    Array,
    Bit,
    DesignError,
    Enum,
    ExternalFunction,
    Input,
    InputError,
    Model,
    Out,
    Output,
    SInt,
    Struct,
    UInt,
    foreign,
    module,
    reference,
)
from hwgen.foreign import written
from hwgen.running.values import from_bytes, plain, stored_dtype, to_bytes
from hwgen.runtime.export import export
from tests.foreign import every_type
from tests.foreign.declarations import cubin_calling
from tests.foreign.every_type import GIVEN, RESULTS, expected, samples, through_c

U8, U16, U32, S32, U192 = UInt(8), UInt(16), UInt(32), SInt(32), UInt(192)
PAIR = Struct(a=U8, b=U32)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-std=c++11"]], ids=["c", "c++"])
def test_plain_values_of_every_type(flags):
    """The glue for C++ is also what a GPU runs."""
    declared = every_type.functions(*flags)
    for given in samples(5):
        assert through_c(declared, given) == expected(given)


@pytest.mark.slow
def test_map_takes_the_arrays_that_a_model_gives():
    rows = samples(70)
    given = from_bytes(GIVEN, to_bytes(GIVEN, rows, "rows")).reshape(7, 10)
    results = through_c(every_type.functions(), given, ExternalFunction.map)
    wanted = from_bytes(RESULTS, to_bytes(RESULTS, list(map(expected, rows)), "rows"))
    for name, values in results.items():
        assert plain(values) == plain(wanted.reshape(7, 10)[name]), name
        assert values.dtype == wanted[name].dtype, name


@pytest.mark.slow
def test_map_broadcasts_and_reads_any_layout():
    source = """
    typedef struct { unsigned char a; unsigned b; } Pair;
    unsigned f(Pair p, const short m[2][3]) { return p.a + 3 * p.b + m[0][1]; }
    """
    f = ExternalFunction("f", [PAIR, Array(Array(SInt(16), 3), 2)], UInt(20), source=source)
    rng, rows = np.random.default_rng(0), 300_001  # enough for several threads
    pairs = np.zeros(rows, np.dtype([("b", "u4"), ("a", "u1")], align=True))
    pairs["a"], pairs["b"] = rng.integers(0, 256, rows), rng.integers(0, 2**32, rows)
    m = rng.integers(-99, 99, (3, 2, rows), np.int16).T
    sums = pairs["a"] + 3 * pairs["b"].astype(int)
    assert np.array_equal(f.map(pairs, m, threads=3), (sums + m[:, 0, 1]) % 2**20)
    assert np.array_equal(f.map(pairs[:4, None], m[:5]), (sums[:4, None] + m[:5, 0, 1]) % 2**20)
    assert f.map([(1, 2), {"b": 0, "a": 9}], [[0, 1, 0]] * 2).tolist() == [8, 10]
    assert f.map(((1, 2), (3, 4)), [[0, 0, 0]] * 2).tolist() == [7, 15]
    assert f.map(pairs[:0], m[0]).shape == (0,)


@pytest.mark.slow
@pytest.mark.parametrize("standard", ["c11", "c++17"])
def test_map_copies_only_what_a_function_may_change(standard):
    source = """
    typedef struct { int v[3]; } Box;
    int f(const int table[][4], int *scratch, Box *box, const Box *fixed, int k, short *out) {
      out[k & 1] += 5000;
      return table[k][3] + ++scratch[1] + ++box->v[2] + fixed->v[0];
    }
    """
    box, rows = Struct(v=Array(S32, 3)), 1 << 20  # the table is larger than a stack
    params = [Array(Array(S32, 4), rows), Array(S32, 2), box, box, S32, Out(Array(SInt(12), 3))]
    f = ExternalFunction("f", params, S32, source=source, flags=[f"-std={standard}"])
    table, scratch = np.arange(4 * rows, dtype=np.int32).reshape(-1, 4), np.int32([0, 10])
    k = np.arange(0, rows, 1001)
    sums, out = f.map(table, scratch, {"v": [0, 0, 100]}, {"v": [1000, 0, 0]}, k)
    assert np.array_equal(sums, 4 * k + 3 + 11 + 101 + 1000)
    assert out.tolist() == [[0, 904, 0] if n & 1 else [904, 0, 0] for n in k]
    assert scratch.tolist() == [0, 10]


@pytest.mark.slow
def test_map_takes_and_gives_words():
    square = every_type.functions()[3][0]
    squares, negated = square.map(np.array([[0, 1], [3, 0]], np.uint64), wide="words")
    assert squares.tolist() == [[0, 0], [9, 0]]
    assert negated.tolist() == [[0, 2**64 - 1], [2**64 - 3, 2**64 - 1]]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", "cuda"])
def test_an_exported_library_calls_them(engine, request, tmp_path):
    declared = every_type.functions()

    @module
    class Every:
        given, results = Input(GIVEN), Output(RESULTS)

        @reference
        def definition(self):
            self.results.drive(through_c(declared, self.given))

    options = {}
    if engine == "cuda":
        request.getfixturevalue("cuda_device")
        from hwgen.engines.cuda.discovery import architectures

        options["architectures"] = architectures()[:1]
    run = ctypes.CDLL(export(Every(), engine=engine, out=tmp_path, **options).library).Every_run
    rows = samples(5)
    given = from_bytes(GIVEN, to_bytes(GIVEN, rows, "rows"), words=True)
    results = np.zeros(5, stored_dtype(RESULTS))
    assert run(ctypes.c_size_t(5), ctypes.c_size_t(1), given.ctypes, results.ctypes) == 0
    assert plain(from_bytes(RESULTS, to_bytes(RESULTS, results, "out", words=True))) == list(
        map(expected, rows)
    )


@pytest.mark.slow
@pytest.mark.parametrize("standard", ["c11", "c++11"])
def test_complex_numbers(standard):
    source = """
    #ifdef __cplusplus
    #include <complex>
    typedef std::complex<float> Z;
    #else
    typedef float _Complex Z;
    #endif
    typedef struct { float re, im; } Parts;
    Z f(const Z *z, Parts p) { return *z * p.im; }
    """
    f = ExternalFunction(
        "f", [np.complex64] * 2, np.complex64, source=source, flags=[f"-std={standard}"]
    )
    assert f.map(np.array([3 - 4j, 1], np.complex64), 5 + 2j).tolist() == [6 - 8j, 2]
    if standard == "c11":  # <complex> is slow to compile, and the rest is the same
        assert f(1j, 2j) == 2j


@pytest.mark.slow
def test_map_rounds_other_numbers_to_the_declared_float():
    f = ExternalFunction("f", [FP16], FP16, source="_Float16 f(_Float16 x) { return x; }")
    ties = np.array([2049, 2051, 2049 + 2**-30, 2**-25, -np.inf])
    assert f.map(ties).tolist() == [2048, 2052, 2050, 0, -np.inf]
    assert f.map(np.array([2051, -70000])).tolist() == [2052, -np.inf]


def test_dtypes_stand_for_types():
    nested = np.dtype([("on", "?"), ("m", ">i2", (2, 3)), ("p", [("a", "u1"), ("b", "u4")])])
    f = ExternalFunction("f", [np.int32, ml_dtypes.int4, nested, Out(np.float32)], np.dtype("u2"))
    fields = Struct(on=Bit, m=Array(Array(SInt(16), 3), 2), p=PAIR)
    assert (f.params, f.returns) == ((S32, SInt(4), fields, Out(FP32)), U16)


CPP = """
#include <array>
namespace ns {
enum class Op : unsigned char { keep, swap };
struct Pair { unsigned char a; unsigned b; Pair(int a, int b) : a(a), b(b) {} };
struct Job { Op op; std::array<short, 2> v = {{7, 7}}; };
struct alignas(32) Other { float x; };
Pair f(const Pair &p) { return {p.a + 1, (int)p.b + 2}; }
Other f(Other o) { return {2 * o.x}; }
void run(Job job, Job &out) { out.v[0] = job.v[job.op == Op::swap]; }
int half(unsigned short) { return 1; }
int half(_Float16) { return 2; }
constexpr int WORDS = 3;
unsigned long last(const unsigned long x[WORDS], int) { return x[2]; }
unsigned long last(const unsigned long x[4], float) { return x[3]; }
template <int N> unsigned long top(const unsigned long x[N]) { return x[N - 1]; }
std::array<unsigned long, 2> flip(const std::array<unsigned long, 2> &x) { return {{x[1], x[0]}}; }
}
"""


@pytest.mark.slow
def test_cpp_classes_overloads_and_templates():
    job, other = Struct(op=Bit, v=Array(SInt(16), 2)), Struct(x=FP32)
    cases = [
        ("ns::f(const ns::Pair &)", [PAIR], PAIR, [(1, 2)], {"a": 2, "b": 4}),
        ("ns::f(ns::Other)", [other], other, [(1.5,)], {"x": 3}),
        ("ns::run", [job, Out(job)], None, [(1, [4, -5])], {"op": 0, "v": [-5, 0]}),
        ("ns::half", [FP16], S32, [0], 2),
        ("ns::last", [U192, S32], UInt(64), [5 << 128, 0], 5),
        ("ns::top<3>", [U192], UInt(64), [6 << 128], 6),
        ("ns::flip", [UInt(128)], UInt(128), [3], 3 << 64),
    ]
    declared = [ExternalFunction(*case[:3], source=CPP) for case in cases]
    assert [f(*case[3]) for f, case in zip(declared, cases)] == [case[4] for case in cases]
    assert cubin_calling(declared[0]._function, declared[2]._function).startswith(b"\x7fELF")


def pair(fields, after=""):
    return f"typedef struct {{ {fields} }} {after} P; int f(const P *p) {{ return 0; }}"


BYTE, HALF = "unsigned char", "unsigned short"
ROWS = Struct(m=Array(Array(S32, 3), 2))
MISMATCHES = [
    (pair("unsigned b, a;"), Struct(a=U32, b=U32), "parameter 1 does not have a before b"),
    (pair(f"{BYTE} a; unsigned c;"), PAIR, "parameter 1 has no field b"),
    (pair(f"{BYTE} a; int b;"), PAIR, "the field b of parameter 1 is not uint32_t"),
    (pair(f"{BYTE} a; float b;"), PAIR, "the field b of parameter 1 is not uint32_t"),
    (pair(f"{BYTE} a, hidden; unsigned b;"), PAIR, "has more fields than were declared"),
    (pair(f"unsigned b; {BYTE} a, z;"), Struct(b=U32, a=U8), "has more fields than were declared"),
    (pair(f"{BYTE} a; unsigned b : 7;"), PAIR, "the field b of parameter 1 is a bit-field"),
    (pair(f"{BYTE} a; unsigned b;", "__attribute__((packed))"), PAIR, "is packed"),
    (pair("union { unsigned a, b; };"), Struct(a=U32, b=U32), "does not have a before b"),
    (pair("int m[3][2];"), ROWS, "the field m of parameter 1 does not have 2 by 3 elements"),
    (pair("int *v;"), Struct(v=Array(S32, 2)), "the field v of parameter 1 is not int32_t[2]"),
    (pair("struct { short x; } s;"), Struct(s=Struct(x=U16)), "the field x of the field s of"),
    (
        pair("unsigned long w[4];"),
        Struct(w=U192),
        "the field w of parameter 1 does not have 3 words",
    ),
    (pair("unsigned b;"), Out(Struct(b=U32)), "is an Out, but the function cannot write to it"),
    ("int f(unsigned x) { return 0; }", PAIR, "parameter 1 is not a plain struct"),
    ("int f(double _Complex z) { return 0; }", np.complex64, "the field re of parameter 1 is not"),
    ("int f(_Float16 x) { return 0; }", BF16, "parameter 1 is not __bf16"),
    ("int f(const unsigned long x[4]) { return 0; }", U192, "parameter 1 does not have 3 words"),
    ("typedef unsigned long W[2]; int f(W x) { return 0; }", U192, "does not have 3 words"),
    ("int f(const unsigned *x) { return 0; }", U192, "parameter 1 is not uint64_t[3]"),
    ("int f(unsigned long x) { return 0; }", UInt(128), "does not have 2 words"),
    ("int f(__int128 x) { return 0; }", UInt(128), "parameter 1 is not unsigned __int128"),
]


@pytest.mark.slow
@pytest.mark.parametrize("standard", ["c11", "c++17"])
@pytest.mark.parametrize(("source", "type", "reason"), MISMATCHES)
def test_a_mismatch_shows_both_sides(source, type, reason, standard):
    f = ExternalFunction("f", [type], S32, source=source, flags=[f"-std={standard}"])
    with pytest.raises(DesignError) as caught:
        foreign.check(f._function)
    first, *theirs = caught.value.message.splitlines()
    assert first.startswith("f is declared as int32_t f(")
    assert reason in first
    written_there = " ".join(source.removesuffix(" { return 0; }").split())
    assert " ".join(line.strip() for line in theirs[::-1]) == written_there


@pytest.mark.slow
def test_nvrtc_checks_them_where_there_is_no_other_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HWGEN_TOOLS", str(tmp_path))
    for source, type, reason in MISMATCHES[:7] + MISMATCHES[16:17]:
        with pytest.raises(DesignError, match=f"prototype differs: .*{reason}"):
            foreign.device_code(ExternalFunction("f", [type], S32, source=source)._function, 90)
    brain = ExternalFunction("f", [BF16], BF16, source="__bf16 f(__bf16 x) { return x * 3; }")
    assert cubin_calling(brain._function).startswith(b"\x7fELF")
    assert "16-bit floats" in foreign.device_code(brain._function, 90).objections[0]


@pytest.mark.parametrize(
    ("parameters", "typedef"),
    [
        ("const struct P *restrict p", "const struct P *restrict T"),
        ("struct P", "struct P T"),
        ("const P *", "const P * T"),
        ("unsigned __int128", "unsigned __int128 T"),
        ("register ns::P", "ns::P T"),
        ("u64 x[static const 2 * 2]", "u64 T [ 2 * 2]"),
        ("u64 x[n][4], int n", "u64 (*T) [4]"),
        ("u64 []", "u64 (*T)"),
    ],
)
def test_a_parameter_becomes_a_typedef(parameters, typedef):
    made = written.typedef(parameters.split(", "), 0, "T")
    assert made.removesuffix(";").split() == ["typedef", *typedef.split()]


@pytest.mark.slow
@pytest.mark.parametrize("params", [[U32], []])
def test_a_definition_with_no_prototype_is_refused(params):
    f = ExternalFunction("f", params, U32, source="unsigned f(a, b) unsigned a, b; { return b; }")
    with pytest.raises(DesignError, match="K&R"):
        f(*[7] * len(params))


@pytest.mark.slow
def test_empty_brackets_are_right_for_no_parameters():
    assert ExternalFunction("f", [], U32, source="static unsigned f() { return 4; }")() == 4


@pytest.mark.slow
def test_a_float_that_is_too_large_becomes_infinite():
    source = "unsigned short f(unsigned short x) { return x; } char g(char x) { return x; }"
    half, brain = (ExternalFunction("f", [type], U16, source=source) for type in (FP16, BF16))
    assert [half(x) for x in (65519, 65520, -1e6, 10**400)] == [0x7BFF, 0x7C00, 0xFC00, 0x7C00]
    assert half.map(np.array([65519.9, 1e6])).tolist() == [0x7BFF, 0x7C00]
    assert [brain(x) for x in (3.39e38, 3.4e38, -np.inf)] == [0x7F7F, 0x7F80, 0xFF80]
    small = ExternalFunction("g", [FP8_E4M3], U8, source=source)
    assert small(464) == 0x7E
    for value in (465, np.inf):
        with pytest.raises(InputError, match="cannot hold"):
            small(value)


class Sparse(enum.Enum):
    A = 1
    B = 5


@pytest.mark.slow
def test_a_result_that_is_no_member_or_no_bit_is_not_wrapped():
    source = """
    typedef unsigned char u8;
    typedef struct { u8 kind, flag; } Both;
    Both f(u8 x, u8 flags[2]) { Both both = {x, x}; flags[1] = x; return both; }
    """
    both = Struct(kind=Enum(Sparse), flag=Bit)
    f = ExternalFunction("f", [U8, Out(Array(Bit, 2))], both, source=source)
    given, kinds, flags = [5, 13, 2, 0], [5, 1, 1, 1], [1, 1, 1, 0]
    assert f(13) == ({"kind": 1, "flag": 1}, [0, 1]) and f(2)[0]["flag"] == 1
    mapped, outs = f.map(given)
    assert (mapped.kind.tolist(), mapped.flag.tolist(), outs[:, 1].tolist()) == (
        kinds,
        flags,
        flags,
    )

    @module
    class Caller:
        x = Input(U8)
        y = Output(both)

        @reference
        def definition(self):
            self.y.drive(f(self.x)[0])

    y = Model(Caller(), engine="python")(x=given).y
    assert (y["kind"].tolist(), y["flag"].tolist()) == (kinds, flags)


@pytest.mark.slow
def test_the_rows_of_a_nested_array_must_agree():
    source = (
        "char f(char m[3][2]) { return m[1][0]; } char g(char m[][3][2]) { return m[1][1][0]; }"
    )
    with pytest.raises(DesignError, match=r"uint8_t\[2\]\[3\]\), but its prototype differs"):
        ExternalFunction("f", [Array(Array(U8, 3), 2)], U8, source=source)([[1, 2, 3], [4, 5, 6]])
    g = ExternalFunction("g", [np.dtype((np.uint8, (2, 3, 2)))], U8, source=source)
    assert g(np.arange(12).reshape(2, 3, 2)) == 8


def test_signed_words_are_blamed_on_their_dtype():
    f = ExternalFunction("f", [U192], U8, source="char f(unsigned long *x) { return *x; }")
    with pytest.raises(InputError, match="has the dtype int64, but words are uint64"):
        f.map(np.array([[1, -1, 0]]), wide="words")
