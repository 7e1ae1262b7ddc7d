import enum
import math
import pickle
import runpy

import numpy as np
import pytest

from hwgen import (
    FP32,
    FP64,
    Array,
    Bit,
    DesignError,
    Enum,
    ExternalFunction,
    Fixed,
    HwgenError,
    Input,
    Model,
    Out,
    Output,
    Reg,
    SInt,
    Struct,
    UInt,
    build,
    externmodule,
    instance,
    module,
    reference,
)
from hwgen.compiler import compile_reference
from hwgen.running.engines import resolve
from hwgen.running.values import plain
from hwgen.tools import programs
from tests.foreign import every_type

U8, S12, U32, U64 = UInt(8), SInt(12), UInt(32), UInt(64)
SOURCE = """
#include <stdbool.h>
#include <stdint.h>
int16_t twice(int16_t x) { return 2 * x; }
uint64_t fold(uint64_t state, uint8_t byte) { return (state ^ byte) * 0x100000001b3; }
bool transpose(const int16_t m[2][3], int16_t t[3][2], uint8_t *first) {
  for (int i = 0; i < 6; i++) t[i % 3][i / 3] = m[i / 3][i % 3];
  *first = m[0][0];
  return m[0][0] < 0;
}
uint8_t next(uint8_t phase) { return (phase + 1) % 3; }
uint32_t answer(void) { return 42; }
float dot(const float *v, double by, double *wide) { *wide = v[0] * by; return v[0] * v[1]; }
"""


class Phase(enum.Enum):
    A, B, C = range(3)


MATRIX, TRANSPOSED = Array(Array(S12, 3), 2), Array(Array(S12, 2), 3)
twice = ExternalFunction("twice", [S12], S12, source=SOURCE)
fold = ExternalFunction("fold", [U64, U8], U64, source=SOURCE)
transpose = ExternalFunction(
    "transpose", [MATRIX, Out(TRANSPOSED), Out(UInt(4))], Bit, source=SOURCE
)
following = ExternalFunction("next", [Enum(Phase)], Enum(Phase), source=SOURCE)
answer = ExternalFunction("answer", [], U32, source=SOURCE)
dot = ExternalFunction("dot", [Array(FP32, 2), FP64, Out(FP64)], FP32, source=SOURCE)
halved = ExternalFunction("twice", [Fixed(12, 4)], Fixed(16, 6), source=SOURCE)
SCALE = "unsigned scale(unsigned x) { return K * x; }"
times = {k: ExternalFunction("scale", [U32], U32, source=SCALE, flags=[f"-DK={k}"]) for k in (3, 5)}


@pytest.mark.slow
def test_plain_numbers_run_at_once():
    assert twice(-7) == -14
    assert twice(np.int16(2047)) == -2
    assert fold(2**64 - 1, 0) == (2**64 - 1) * 0x100000001B3 % 2**64
    assert transpose([[-1, 2, 3], [4, 5, 6]]) == (1, [[-1, 4], [2, 5], [3, 6]], 15)
    assert transpose(np.arange(6).reshape(2, 3))[1] == [[0, 3], [1, 4], [2, 5]]
    assert following(Phase.C) == Phase.A.value
    assert answer() == 42
    assert halved(-1.25) == -0.625
    assert dot([0.1, 2], -3) == (2 * float(np.float32(0.1)), -3 * float(np.float32(0.1)))
    assert ExternalFunction("logf", [FP32], FP32)(0) == -math.inf


def test_a_declaration_is_a_value():
    copy = pickle.loads(pickle.dumps(twice))
    assert (copy, hash(copy), copy(4)) == (twice, hash(twice), 8)
    assert times[3] != times[5]


EVERY_TYPE = every_type.functions()


@externmodule(latency=2, clock="clk", reset="rst")
class Calls:
    m = Input(MATRIX)
    x = Input(U32)
    v = Input(Array(FP32, 2))
    given = Input(every_type.GIVEN)
    results = Output(every_type.RESULTS)
    square = Output(FP32)
    wide = Output(FP64)
    doubled = Output(S12)
    hash = Output(U64)
    negative = Output(Bit)
    t = Output(TRANSPOSED)
    first = Output(UInt(4))
    scaled = Output(UInt(35))

    @reference
    def model(self):
        state = Reg(U64, init=7)
        state.drive(fold(state, self.x[:8]))
        self.hash.drive(state)
        self.doubled.drive(twice(twice(self.m[1][2])))
        for port, value in zip((self.negative, self.t, self.first), transpose(self.m)):
            port.drive(value)
        square, wide = dot(self.v, FP64.const(0.1))
        self.square.drive(square)
        self.wide.drive(wide)
        self.results.drive(every_type.through_c(EVERY_TYPE, self.given))
        self.scaled.drive(times[3](self.x) + times[5](self.x) + times[5](1) + answer())


def test_calls_give_the_same_values_on_every_engine(engine):
    rng = np.random.default_rng(0)
    lanes = 37 if engine in ("cpu", "cuda") else 2
    m, x = rng.integers(-2048, 2048, (9, lanes, 2, 3)), rng.integers(0, 2**32, (9, lanes))
    v = rng.standard_normal((9, lanes, 2), np.float32)
    samples = every_type.samples(11)
    given = [[samples[(row + lane) % 11] for lane in range(lanes)] for row in range(9)]
    if engine == "icarus":
        with pytest.raises(HwgenError, match=r"(?i)icarus.*DPI"):
            Model(Calls(), engine=engine)(m=m, x=x, v=v, given=given)
        return
    out = Model(Calls(), engine=engine)(m=m, x=x, v=v, given=given)
    assert plain(out.results) == [list(map(every_type.expected, row)) for row in given]
    assert np.array_equal(out.doubled, (4 * m[..., 1, 2] + 2048) % 4096 - 2048)
    assert np.array_equal(out.negative, m[..., 0, 0] < 0)
    assert np.array_equal(out.t, m.swapaxes(-1, -2))
    assert np.array_equal(out.first, m[..., 0, 0] % 16)
    assert np.array_equal(out.scaled, 3 * x % 2**32 + 5 * x % 2**32 + 47)
    assert np.array_equal(out.square, v[..., 0] * v[..., 1])
    assert np.array_equal(out.wide, v[..., 0].astype(float) * 0.1)
    state = np.full(lanes, 7, object)
    for row, hashes in zip(x, out.hash):
        assert hashes.tolist() == state.tolist()
        state = (state ^ row.astype(object) % 256) * 0x100000001B3 % 2**64


@pytest.mark.slow
def test_paths_start_at_the_declaring_file(tmp_path):
    folder = tmp_path / "un modèle"
    (folder / "inc").mkdir(parents=True)
    (folder / "inc" / "k.h").write_text("#define K 6\n")
    (folder / "f.c").write_text("#include <k.h>\nint f(int x) { return K * x; }\n")
    (folder / "design.py").write_text("""
from hwgen import ExternalFunction, SInt
S = SInt(32)
f = ExternalFunction("f", [S], S, file="f.c", flags=["-Iinc"])
g = ExternalFunction("f", [S], S, source='#include "f.c"', flags=["-I", "inc"])
""")
    declared = runpy.run_path(str(folder / "design.py"))
    assert (declared["f"](7), declared["g"](2)) == (42, 12)


def calling(body):
    @module
    class Caller:
        x = Input(U32)
        y = Output(U32)

        @reference
        def definition(self):
            self.y.drive(body(self.x))

    return Caller()


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["python", "cpu"])
def test_a_model_sees_an_edited_file(tmp_path, engine):
    design = calling(ExternalFunction("f", [U32], U32, file=tmp_path / "f.c"))
    for k in (2, 3):
        (tmp_path / "f.c").write_text(f"unsigned f(unsigned x) {{ return {k} * x; }}")
        assert Model(design, engine=engine)(x=[10]).y.tolist() == [10 * k]


def refusal(action):
    """An error's text, which must point to the line of `action`."""
    with pytest.raises(HwgenError) as caught:
        action()
    assert caught.value.where.file == __file__
    return caught.value


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: times[3](x=x), "scale takes no keyword arguments, and was given x"),
        (lambda x: times[3](x, x), "scale takes 1 argument, and was given 2"),
        (lambda x: transpose(x, x, x), "an Out is returned, not passed"),
        (lambda x: twice(x), "argument 1 of twice is SInt(12), but the value needs UInt(32)"),
        (lambda x: transpose([x]), "but the value has 1 elements"),
        (lambda x: ExternalFunction("answer", [], U8, source=SOURCE)(), "prototype differs"),
        (lambda x: ExternalFunction("anser", [], U32, source=SOURCE)(), "has no function anser"),
        (lambda x: ExternalFunction("f", [], U32, source="int f(")(), "does not compile"),
    ],
)
def test_a_wrong_call_on_signals_points_to_its_line(body, message):
    error = refusal(lambda: Model(calling(body), engine="python"))
    assert message in str(error)
    assert error.where.line == body.__code__.co_firstlineno


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: twice(2048), "argument 1 of twice is SInt(12), which cannot hold 2048"),
        (lambda: twice(1.5), "cannot hold 1.5"),
        (lambda: twice("1"), "cannot hold '1'"),
        (lambda: transpose([1, 2, 3]), "but the value has the shape (3,)"),
        (lambda: ExternalFunction("f", [], UInt(129)), "or a scalar of up to 128 bits"),
        (lambda: ExternalFunction("f", [Struct()]), "which has no standard C type"),
        (lambda: ExternalFunction("f", [Struct(a=Array(U8, 0))]), "the field a of parameter 1"),
        (lambda: ExternalFunction("f", [Struct(**{"a;b": U8})]), "'a;b', which is not a name in C"),
        (lambda: ExternalFunction("f", [np.str_]), "<U0, which stands for no type"),
        (lambda: ExternalFunction("f", [np.longdouble]), "which stands for no type"),
        (lambda: EVERY_TYPE[0][0]({"x": 1}), "needs exactly the fields x, y"),
        (lambda: EVERY_TYPE[0][0]((1, -1)), "mirror['y'] is UInt(32), which cannot hold -1"),
        (lambda: EVERY_TYPE[0][0]([(1, 1)]), "but the value has the shape (1,)"),
        (lambda: EVERY_TYPE[3][0](2**128), "is UInt(128), which cannot hold"),
        (lambda: EVERY_TYPE[5][0].map([[0, 0, 2]], wide="words"), "SInt(130), which cannot hold"),
        (lambda: EVERY_TYPE[5][0].map([[0, 0]], wide="words"), "its last axes must be (3,)"),
        (lambda: twice.map(np.array([0, 2048], np.int16)), "which cannot hold 2048"),
        (lambda: twice.map(np.ma.array([1], mask=[1])), "has masked values"),
        (lambda: twice.map(U8.const(1)), "argument 1 of twice is a signal"),
        (lambda: twice.map([1], threads=0), "threads must be an int of at least 1"),
        (lambda: twice.map([1], wide="word"), "wide cannot be 'word'"),
        (lambda: fold.map([1, 2], [1, 2, 3]), "of fold has (2,), argument 2 of fold has (3,)"),
        (lambda: transpose.map(np.zeros((4, 3, 2), int)), "its last axes must be (2, 3)"),
        (lambda: dot([1, "2"], 3), "expected a finite number, not '2'"),
        (lambda: ExternalFunction("f", [int]), "parameter 1 of f needs a type"),
        (lambda: ExternalFunction("f", U8), "the parameters of f are a list"),
        (lambda: ExternalFunction("f", [], MATRIX), "add Out(T) to its parameters"),
        (lambda: ExternalFunction("f", [], source="", file="f.c"), "both a source and a file"),
        (lambda: ExternalFunction("f", [], file=["f.c", "g.c"]), "one path in file="),
        (lambda: ExternalFunction("f", [], flags="-O2"), "the flags of f are a list"),
    ],
)
def test_a_wrong_declaration_or_number_points_to_its_line(action, message):
    error = refusal(action)
    assert message in str(error)
    assert error.where.line == action.__code__.co_firstlineno


def test_one_name_declared_two_ways_is_refused():
    narrow = ExternalFunction("scale", [U8], U8, source="char scale(char x) { return x; }")
    inner = calling(lambda x: narrow(x[:8]))
    design = calling(lambda x: times[3](instance(inner, x=x).y))
    assert "scale is declared two ways" in str(refusal(lambda: Model(design, engine="python")))


def test_a_call_that_would_reach_synthesis_is_refused(tmp_path):
    design = calling(lambda x: times[3](x))
    error = refusal(lambda: build(design, out=tmp_path))
    assert isinstance(error, DesignError)
    assert "times[3](x)" in error.where.text
    assert "extern" in str(error)


def test_an_object_file_is_refused_on_cuda_and_sends_auto_to_the_cpu(cuda_device, tmp_path):
    (tmp_path / "f.c").write_text("unsigned f(unsigned x) { return x + 1; }")
    programs.run([programs.find("cc"), "-c", "f.c"], what="compiling", cwd=tmp_path)
    design = calling(ExternalFunction("f", [U32], U32, file=tmp_path / "f.o"))
    error = refusal(lambda: Model(design, engine="cuda")(x=[1]))
    assert "runs on the host only" in error.message
    assert "ExternalFunction" in error.where.text
    assert resolve("auto", compile_reference(design)) == "cpu"
    assert Model(design)(x=[1]).y.tolist() == [2]
