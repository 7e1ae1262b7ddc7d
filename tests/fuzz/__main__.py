"""The long run: `python -m tests.fuzz --designs 10000`."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from itertools import islice

from tests.cuda_standin.fixture import gpu_or_stand_in
from tests.fuzz.cases import Batch, Case, random_clock
from tests.fuzz.finding import finds, report, shrink
from tests.fuzz.legs import DEFAULT, LEGS
from tests.fuzz.modules import generate


def cpu_seconds():
    return sum(os.times()[:4])


def parse():
    parser = argparse.ArgumentParser(
        prog="python -m tests.fuzz", description=sys.modules[__package__].__doc__
    )
    parser.add_argument("--designs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first design")
    parser.add_argument("--batch", type=int, default=200, help="designs in one build")
    parser.add_argument("--domains", action="store_true", help="designs with several clocks")
    parser.add_argument("--sharing", action="store_true", help="designs with much to share")
    parser.add_argument("--legs", nargs="+", choices=LEGS, default=DEFAULT)
    parser.add_argument("--target", default="generic")
    parser.add_argument("--clock-mhz", help="a clock, or `random` for any target and clock")
    parser.add_argument("--show", type=int, default=3, help="stop after this many failures")
    return parser.parse_args()


def hardware(options, seed):
    if options.clock_mhz == "random":
        return random_clock(seed)
    return {"target": options.target, "clock_mhz": options.clock_mhz and float(options.clock_mhz)}


def fuzz(options):
    """Prints progress, each failure and a tally. Returns the number of failures."""
    agreed, seconds, failures = Counter(), Counter(), 0
    end = options.seed + options.designs
    for first in range(options.seed, end, options.batch):
        seeds = range(first, min(first + options.batch, end))
        batch = Batch(
            [Case(generate(seed, options.domains, options.sharing)) for seed in seeds],
            **hardware(options, first),
        )
        for name in options.legs:
            start, leg = cpu_seconds(), LEGS[name]
            found = list(islice(finds(leg, batch), options.show))
            seconds[name] += cpu_seconds() - start
            agreed[name] += 0 if found else len(seeds)
            for find in found[: max(options.show - failures, 0)]:
                print(report(name, leg, shrink(leg, find, batch), batch), flush=True)
            failures += len(found)
        done = seeds.stop - options.seed
        print(f"# {done} designs, {failures} failures, {cpu_seconds():.0f} s of CPU", flush=True)
        if failures >= options.show:
            break
    for name in options.legs:
        print(
            f"# {name}: {agreed[name]} designs in batches that agree, {seconds[name]:.0f} s of CPU"
        )
    return failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, gpu_or_stand_in():
        os.environ["HWGEN_CACHE"] = cache  # no build is used twice
        sys.exit(bool(fuzz(parse())))
