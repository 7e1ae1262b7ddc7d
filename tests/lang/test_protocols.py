"""Ordinary Python applied to signals gives the right hardware, or an error."""

import copy
import math
import pickle

import numpy as np
import pytest

from hwgen import (
    Array,
    Bit,
    DesignError,
    Fixed,
    Input,
    Memory,
    Model,
    Output,
    Reg,
    SInt,
    UInt,
    Wire,
    array,
    delay,
    instance,
    module,
    otherwise,
    reference,
    when,
)
from hwgen.ir import ops
from hwgen.lang.elaborate import elaborate
from hwgen.lang.modules import declaration
from tests.lang.bodies import assert_refused, design_of, holding, run

U8 = UInt(8)
PASS = design_of(lambda x: [x], [U8], [U8])


def values(body, xs, input=U8, output=U8):
    return run(lambda x: [body(x)], [input], [output], xs, engine="python")[0].tolist()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: x in {1, 2}, "is_in"),
        (lambda x: x in [1, 2], "is_in"),
        (lambda x: x in range(3), "is_in"),
        (lambda x: x in np.arange(3), "is_in"),
        (lambda x: {1: 5}.get(x, 0), "array(items)[x]"),
        (lambda x: {x: 1}, "id(x)"),
        (lambda x: 1 in array([x, x]), "(xs == value).any()"),
        (lambda x: f"{x}", "cannot be formatted"),
        (lambda x: f"{array([x]):x}", "cannot be formatted"),
        (lambda x: x.named("t" + str(x)), "signal turned into text"),
        (lambda x: float(x), "not a Python number"),
        (lambda x: math.floor(x), "not a Python number"),
        (lambda x: math.trunc(x), "does not support round"),
        (lambda x: pickle.dumps(x), "cannot be pickled"),
        (lambda x: copy.copy(Reg(U8)), "the same hardware"),
        (lambda x: copy.deepcopy([Wire(Array(U8, 2))]), "the same hardware"),
        (lambda x: copy.copy(Memory(U8, 2)), "cannot be copied"),
        (lambda x: np.maximum(np.asarray(array([x])), 3), "no truth value"),
        (lambda x: np.sort(array([x, x])), "no truth value"),
        (lambda x: np.equal(np.asarray(array([x, x])), 1), "no truth value"),
        (lambda x: np.isin(x, [1, 2]), "no truth value"),
        (lambda x: np.count_nonzero(np.asarray(array([x, x]))), "no truth value"),
        (lambda x: bool(instance(PASS, x0=x)), "is not a value"),
        (lambda x: instance(PASS, x0=x) == 1, "is not a value"),
        (lambda x: setattr(instance(PASS, x0=x), "x0", 1), "not assigned to"),
        (lambda x: array({0: 50, 1: 70})[x], "a dict would give its keys"),
        (lambda x: array({50, 70})[x], "a set has no order"),
        (lambda x: Memory(U8, 2, init={50, 70})[x], "a set has no order"),
        (lambda x: x.is_in(3), "is_in takes a list"),
    ],
)
def test_what_would_fold_to_a_constant_is_refused(body, words):
    assert_refused(body, [U8], U8, words)


def test_what_has_a_meaning_in_hardware_works():
    assert values(lambda x: copy.deepcopy([x])[0], [3]) == [3]
    assert values(lambda x: np.add(np.square(x[:2]), np.uint8(200)), [3]) == [209]
    assert values(lambda x: pickle.loads(pickle.dumps(U8.const(7))), [0]) == [7]


@pytest.mark.parametrize(
    "members",
    [[], {1, -3, 99}, {2: 0}, range(0), range(-2, 5), range(6, -7, -3), range(1, 10**9, 2)],
)
def test_is_in_is_pythons_in(members):
    xs = range(-8, 8)
    assert values(lambda x: x.is_in(members), xs, SInt(4), Bit) == [x in members for x in xs]


def test_is_in_takes_signals_and_goes_element_by_element():
    def body(x):
        return x.is_in(iter([x[0] + 1, 7]))

    found = values(body, [[1, 2, 7], [1.5, 2.5, 3]], Array(Fixed(8, 4), 3), Array(Bit, 3))
    assert found == [[0, 1, 1], [0, 1, 0]]


def cleared(x):
    register = Reg(U8)
    with when(x == 0):
        register.drive(0)
    return register


def adds_to_its_own_name(x):
    count = Reg(U8)
    holding(count)
    count += 1
    return count[:8]


def shifts_what_it_also_drives(x):
    r = cleared(x)
    with when(x == 1):
        r.drive(1)
    with otherwise():
        r <<= x[0]
    return r[:8]


def adds_in_a_helper(x):
    def bump(r):
        r += 1

    bump(count := cleared(x))
    return count


def adds_to_an_element(x):
    counts = [cleared(x)]
    counts[0] += 1
    return counts[0][:8]


def adds_to_an_array(x):
    counts = Reg(Array(U8, 2))
    counts[0].drive(0)
    counts += 1
    return x


def compares(x):
    r = cleared(x)
    r <= x  # noqa: B015
    return r


def assigns(x):
    r = Reg(U8)
    r = r ^ x
    return r


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (adds_to_its_own_name, "+= does not drive the register count"),
        (shifts_what_it_also_drives, "<<= does not drive the register register"),
        (adds_in_a_helper, "+= does not drive"),
        (adds_to_an_element, "+= does not drive"),
        (adds_to_an_array, "+= does not drive the register counts"),
        (compares, "<= only compares"),
        (assigns, "the register r is never driven"),
    ],
)
def test_what_looks_like_a_drive_is_refused(body, words):
    assert_refused(body, [U8], U8, words, ".drive(value)")


def test_in_place_operators_on_a_working_value_are_ordinary():
    def scrambled(state):
        state ^= state >> 1
        return state

    def body(x):
        state = Reg(U8)
        with when(state <= 200):
            total = scrambled(state)
            total += x
            state.drive(total.wrap(U8))
        shown = state
        shown |= 1
        return shown

    state, expected = 0, []
    for x in (xs := [9, 100, 150, 7, 3]):
        expected.append(state | 1)
        state = ((state ^ state >> 1) + x) % 256 if state <= 200 else state
    assert values(body, xs) == expected


def test_an_assignment_names_only_the_hardware_that_it_holds():
    def body(x):
        enabled, (pending, late) = Reg(Bit), (Reg(Bit), delay(x[0]))
        changed = delay(x[1]) != x[2]
        wrapped = delay(
            delay(x[3]),
        )
        return [holding(enabled) ^ holding(pending) ^ late ^ changed ^ wrapped]

    design = design_of(body, [U8], [Bit])
    nodes = elaborate(design, declaration(design).reference)[0].nodes
    names = [node.name or "" for node in nodes if node.op is ops.REG]
    assert sorted(names) == ["", "", "enabled", "late", "pending", "wrapped"]


def test_ports_added_by_setattr_take_their_attributes_names():
    shared = Output(U8)

    def made(name):
        body = reference(lambda self: getattr(self, name).drive(self.x))
        cls = type("Late", (), {"x": Input(U8), "body": body})
        setattr(cls, name, shared)
        return module(cls)

    classes = [made("y"), made("z")]
    assert [list(Model(cls(), engine="python")(x=7)) for cls in classes] == [["y"], ["z"]]
    classes[0].extra = Output(U8)
    with pytest.raises(DesignError, match="extra was added after Late became a module"):
        Model(classes[0](), engine="python")
