import signal
import subprocess
import sys
import threading
from itertools import accumulate

import numpy as np
import pytest

from designs.poly import Poly
from hwgen import InputError, LaunchError
from hwgen.runtime import Access, Device
from tests.cuda_standin.fixture import REAL
from tests.engines.cuda.designs import Halve, Histogram, Kinds, Total, histogram


def poly(x):
    return (62 + 42 * x + 6 * x**2 + 3 * x**3) % 2**32


def words(device, *values):
    return device.buffer(values, np.uint32)


@pytest.mark.parametrize("target", [None, "fpga"])
def test_poly(device, target):
    xs = np.random.default_rng(0).integers(0, 2**32, (30, 5, 2), np.uint32)
    kernel, queue = device.compile(Poly(), target=target), device.queue()
    y, taps = device.empty(xs.shape, np.uint32), device.empty(xs.shape, kernel.dtypes["taps"])
    queue.launch(kernel, x=device.buffer(xs), y=y, taps=taps)
    assert y.numpy().tolist() == poly(xs.astype(object)).tolist()
    assert taps.numpy()[..., 1].tolist() == ((62 + 42 * xs.astype(object)) % 2**32).tolist()


@pytest.mark.parametrize("cluster", [(1, 1, 1), (2, 2, 2)])
def test_any_block_and_cluster_give_the_same(device, cluster):
    shapes = {"block": (4, 3, 2), "cluster": cluster}
    xs = np.arange(3 * 500, dtype=np.uint32).reshape(3, 500) * 2
    x, y, queue = device.buffer(xs), device.empty(xs.shape, np.uint32), device.queue()
    queue.launch(device.compile(Total(), **shapes), x=x, y=y)
    assert (y.numpy() == xs.cumsum(0)).all()
    z, copy = words(device, 7, 8, 9), device.empty(xs.shape, np.uint32)
    queue.launch(device.compile(Halve(), **shapes), x=x, z=z, y=y, copy=copy)
    assert (y.numpy() == xs // 2).all()
    assert (copy.numpy().T == [7, 8, 9]).all()


def test_bindings(device):
    assert device.compile(Halve()).bindings == {
        "x": Access.READ,
        "z": Access.READ,
        "spare": Access.DEAD,
        "y": Access.WRITE,
        "copy": Access.WRITE,
    }


class TestTaint:
    @pytest.fixture(autouse=True)
    def failed_launch(self, device):
        self.kernel, self.queue = device.compile(Halve()), device.queue()
        self.odd, self.even = words(device, 2, 5, 7), words(device, 4, 8, 12)
        self.bad, self.other = words(device, 0, 0, 0), words(device, 1, 1, 1)
        self.launch(x=self.odd, y=self.bad)

    def launch(self, **buffers):
        self.queue.launch(self.kernel, **buffers)

    def assert_tainted(self, buffer):
        with pytest.raises(LaunchError, match=r"designs.py:\d+: .*lane 0, cycle 1: x must be"):
            buffer.numpy()

    def test_only_what_was_written(self):
        self.queue.wait()
        self.assert_tainted(self.bad)
        self.assert_tainted(self.bad)
        assert self.odd.numpy().tolist() == [2, 5, 7]

    def test_passes_on_with_its_first_cause_even_between_queues(self, device):
        device.queue().launch(self.kernel, x=self.bad, y=self.other)
        self.assert_tainted(self.other)
        self.assert_tainted(self.even.copy_from(self.other))

    def test_an_input_that_is_not_read_passes_nothing_on(self):
        self.launch(x=self.even, z=self.bad, y=self.other)
        assert self.other.numpy().tolist() == [2, 4, 6]

    def test_overwriting_clears_it(self):
        assert self.bad.fill_(3).numpy().tolist() == [3, 3, 3]
        self.launch(x=self.odd, y=self.bad)
        assert self.bad.copy_from([1, 2, 3]).numpy().tolist() == [1, 2, 3]
        self.launch(x=self.odd, y=self.bad)
        self.launch(x=self.even, y=self.bad)
        assert self.bad.numpy().tolist() == [2, 4, 6]

    def test_a_buffer_bound_twice_is_read_and_written(self):
        self.launch(x=self.even, z=self.bad, y=self.bad)
        self.assert_tainted(self.bad)
        self.launch(x=self.odd, z=self.odd, copy=self.other)
        self.assert_tainted(self.odd)

    def test_wait_raises_a_failure_that_taints_nothing(self):
        self.launch(x=self.odd)
        with pytest.raises(LaunchError, match="cycle 1"):
            self.queue.wait()
        self.queue.wait()


def test_in_place_with_latency(device):
    x = device.buffer(range(100), np.uint32)
    device.queue().launch(device.compile(Total(stages=2), target="generic"), x=x, y=x)
    assert x.numpy().tolist() == list(accumulate(range(100)))


def test_launch_returns_at_once_and_later_writes_wait_their_turn(device, monkeypatch):
    kernel, gate, run = (
        device.compile(Poly(coefficients=(0, 0, 1))),
        threading.Event(),
        device._backend.run,
    )
    monkeypatch.setattr(device._backend, "run", lambda *a: gate.wait(60) and run(*a))
    x, y, z = words(device, 3), words(device, 0), words(device, 0)
    device.queue().launch(kernel, x=x, y=y)
    later = np.array([5], np.uint32)
    x.copy_from(later)
    later[0] = 0
    device.queue().launch(kernel, x=y, y=z)
    y.fill_(1)
    gate.set()
    assert [buffer.numpy().item() for buffer in (x, y, z)] == [5, 1, 81]


def test_a_state_goes_on_where_the_last_launch_ended(device):
    xs = np.random.default_rng(1).integers(0, 16, (40, 3), np.uint8)
    kernel, queue = device.compile(Histogram()), device.queue()
    state, count, y = kernel.state(3), device.buffer(True), device.empty((25, 3), np.uint16)
    queue.launch(kernel, state, x=device.buffer(xs[:15]), count=count)
    queue.launch(kernel, state, x=device.buffer(xs[15:]), count=count, y=y)
    assert y.numpy().T.tolist() == [histogram(lane)[15:] for lane in xs.T.tolist()]


def test_a_state_is_cycle_true_takes_a_reset_and_can_be_tainted(device):
    kernel, queue = device.compile(Total(stages=1), target="generic"), device.queue()
    state, x, y = kernel.state(), words(device, 1, 2, 3), words(device, 0, 0, 0)
    queue.launch(kernel, state, x=x, y=y)
    queue.launch(kernel, state, x=x, y=y, rst=device.buffer([True, False, False]))
    assert y.numpy().tolist() == [6, 7, 2]
    queue.launch(kernel, state, x=words(device, 10**6))
    queue.launch(kernel, state, x=x, y=y)
    with pytest.raises(LaunchError, match="cycle 6: too much"):
        y.numpy()


def kinds(kernel, **changed):
    ones = 2**64 - 1
    values = {
        "sign": [1, 2, 2, 1, 2],
        "fixed": [-128.0, -128.0, 0.0625, -0.0, 127.9375],
        "real": [1.5] * 5,
        "wide": [[0, 0], [ones, ones], [0, 1], [5, 0], [0, 0]],
        "record": np.array([(15, [1, 2**20 - 1])] * 5, kernel.dtypes["record"]),
    } | changed
    device, dtypes = kernel.device, kernel.dtypes
    buffers = {name: device.buffer(values[name], dtypes[name]) for name in values}
    outputs = {name: device.empty(5, dtypes[name]) for name in dtypes if name not in values}
    device.queue().launch(kernel, **buffers, **outputs)
    return {name: buffer.numpy() for name, buffer in outputs.items()}


def test_every_kind_of_port_and_its_wrong_values(device):
    kernel = device.compile(Kinds())
    out = kinds(kernel)
    assert out["signed"].tolist() == [-128.0, 128.0, -0.0625, 0.0, -127.9375]
    assert out["doubled"].tolist() == [3.0] * 5
    less = [int.from_bytes(row.tobytes(), "little", signed=True) for row in out["less"]]
    assert less == [-1, -2, 2**64 - 1, 4, -1]
    assert out["swapped"]["pair"].tolist() == [[2**20 - 1, 1]] * 5
    wrong = [
        *(("fixed", [value]) for value in (128.0, 0.03125, 2.0**60, 5e-324, np.nan, -np.inf)),
        *(("sign", [value]) for value in (0, 3, 5)),
        ("wide", [[0, 2**35]]),
        ("record", np.array([(16, [0, 0])], kernel.dtypes["record"])),
    ]
    for name, values in wrong:
        with pytest.raises(InputError, match=rf"{name} has a value that .* lane 0, cycle 0"):
            kinds(kernel, **{name: values})


def test_raw_ports_are_bit_patterns():
    kernel = Device("cpu").compile(Kinds(), raw=True)
    out = kinds(kernel, fixed=[0xFFF], real=[0x3F800000], wide=[[0, 0]])
    assert out["signed"].tolist() == [0x1FFF, 1, 1, 0x1FFF, 1]
    assert out["doubled"][0] == 0x40000000
    assert out["less"][0].tolist() == [2**64 - 1, 2**37 - 1]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"y": (3,)}, "needs the input 'x'"),
        ({"x": (3,), "yy": (3,)}, "has no port 'yy'\n.*\n.*did you mean 'y'"),
        ({"x": (3,), "y": (4,)}, "the shapes do not agree"),
        ({"x": (3, 2), "y": (3,)}, r"y has the shape \(3,\), but the launch has \(3, 2\)"),
        ({"x": (3, 2), "y": (3, 2, 2)}, "an input has all the lanes, or one"),
        ({"x": (3,), "taps": (3,)}, r"its last axes must be \(4,\)"),
        ({"x": (3,), "rst": (3,)}, "must hold bool, not uint32"),
    ],
)
def test_wrong_buffers(shapes, message):
    device = Device("cpu", threads=1)
    buffers = {name: device.empty(shape, np.uint32) for name, shape in shapes.items()}
    with pytest.raises(InputError, match=message):
        device.queue().launch(device.compile(Poly()), **buffers)


def test_other_wrong_arguments():
    device = Device("cpu")
    kernel, launch, x = device.compile(Total()), device.queue().launch, words(device, 1)
    for mistake, message in [
        (lambda: launch(kernel, x=np.zeros(1, np.uint32)), "must be a buffer, not ndarray"),
        (lambda: launch(kernel, x=device.buffer([1])), "must hold uint32, not int64"),
        (lambda: launch(kernel, x), "not a state of this kernel"),
        (lambda: launch(kernel, kernel.state(2), x=x, y=x), "the state has 2 lanes"),
        (lambda: launch(Total(), x=x), "cannot launch"),
        (kernel.ptx, "only a kernel for a GPU"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()


def test_a_buffer_on_another_device(cuda_device):
    cpu, gpu = Device("cpu"), Device("cuda:0")
    for here, there in ((cpu, gpu), (gpu, cpu)):
        x = there.buffer([1], np.uint32, peer=True)
        with pytest.raises(InputError, match=f"x is on {there.name}, but the kernel is on"):
            here.queue().launch(here.compile(Total()), x=x)


def test_a_peer_buffer_gets_no_promises(cuda_device):
    device = Device("cuda")
    kernel, y = device.compile(Halve()), words(device, 0, 0)
    own, peer = words(device, 2, 4), device.buffer([6, 8], np.uint32, peer=True)
    device.queue().launch(kernel, x=peer, y=y)
    assert y.numpy().tolist() == [3, 4]
    usual, careful = kernel.ptx(x=own, y=y), kernel.ptx(x=peer, y=y)
    assert ("ld.global.nc" in usual, "atom.sys" in usual) == (True, False)
    assert ("ld.global.nc" in careful, "atom.sys" in careful) == (False, True)


def test_only_a_peer_buffer_is_used_from_another_gpu(stand_in):
    first, second = Device("cuda:0"), Device("cuda:1")
    kernel, queue = second.compile(Halve()), second.queue()
    x, y = (first.buffer([6, 8], np.uint32, peer=True) for _ in range(2))
    queue.launch(kernel, x=x, y=y)
    assert y.numpy().tolist() == [3, 4]
    with pytest.raises(InputError, match="peer=True shares one"):
        queue.launch(kernel, x=words(first, 2), y=y)


def test_a_device_fault_taints_the_outputs(stand_in):
    device = Device("cuda")
    kernel, x, y = device.compile(Halve()), words(device, 2), words(device, 0)
    stand_in.failing["cuLaunchKernelEx"] = "CUDA_ERROR_LAUNCH_FAILED"
    device.queue().launch(kernel, x=x, y=y)
    with pytest.raises(LaunchError, match="cuda:0 failed: CUDA_ERROR_LAUNCH_FAILED"):
        y.numpy()


ENDLESS = """
import sys
import numpy as np
from hwgen.runtime import Device
from tests.engines.cuda.designs import Histogram

device = Device(sys.argv[1])
kernel, queue = device.compile(Histogram()), device.queue()
x, count = device.buffer(np.zeros(10**7, np.uint8)), device.buffer(np.ones((1, 10**5), bool))
state = kernel.state(10**5)
queue.launch(kernel, state, x=x, count=count)
try:
    print(flush=True)
    queue.wait()
except KeyboardInterrupt:
    queue.wait()
    print(state._taint)
queue.launch(kernel, kernel.state(10**5), x=x, count=count)
"""


@pytest.mark.parametrize("name", ["cpu", *["cuda"] * REAL])
def test_ctrl_c_cancels_the_work_and_exit_does_not_wait_for_any(request, name):
    command, root = [sys.executable, "-c", ENDLESS, name], request.config.rootpath
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "the work was interrupted\n"
            assert process.returncode == 0
        finally:
            process.kill()
