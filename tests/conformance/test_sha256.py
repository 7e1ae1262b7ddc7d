"""The SHA-256 example against hashlib."""

import hashlib
import random

from designs.sha256 import Sha256, stimulus
from hwgen import Model


def test_digests_are_hashlibs(engine):
    # 55 bytes is the most that pads into one block.
    messages = [b"", b"abc", *(random.Random(n).randbytes(n) for n in (55, 56, 64, 150))]
    out = Model(Sha256(), engine=engine)(**stimulus(*messages))
    digests = [row.astype(">u4").tobytes() for row in out.digest[out.done == 1]]
    assert digests == [hashlib.sha256(message).digest() for message in messages]
