"""The network's Verilog against the NumPy integer model, on the whole test split."""

from functools import cache

import cocotb
import numpy as np

from designs import digits_training
from designs.digits import TRAINED, top
from hwgen.testing import run_bench
from sim.axi_stream import Streams, word


@cache
def traffic():
    _, images, _, _ = digits_training.split()
    sent = [word(image, 5) for image in images]
    answers = [word(s, 18) << 4 | int(s.argmax()) for s in digits_training.scores(TRAINED, images)]
    assert len(answers) == 450
    return [[sent[:200], sent[200:]]], [answers[:200], answers[200:]]


@cocotb.test()
async def reads_an_image_each_cycle(dut):
    first, last = await Streams(dut).at_full_rate(*traffic())
    assert last - first == 450 - 1


@cocotb.test()
async def survives_stalls_and_a_reset(dut):
    await Streams(dut).under_stalls(*traffic())


def test_digits():
    assert len(run_bench(top, __name__, target="fpga", simulator="verilator")) == 2


def test_the_stored_weights_and_newly_trained_ones_read_digits():
    train_images, images, train_labels, labels = digits_training.split()
    for network in (TRAINED, digits_training.train(train_images, train_labels)):
        assert np.mean(digits_training.scores(network, images).argmax(1) == labels) > 0.94
