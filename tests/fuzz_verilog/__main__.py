"""Run as `python -m tests.fuzz_verilog`. A module that differs is left in the folder given."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.fuzz_verilog.running import SIMULATORS, compare, generate

parser = argparse.ArgumentParser(prog="python -m tests.fuzz_verilog")
parser.add_argument("--modules", type=int, default=200)
parser.add_argument("--seed", type=int, default=0, help="the number of the first module")
parser.add_argument("--batch", type=int, default=100, help="modules in one build")
parser.add_argument("--simulators", nargs="+", choices=SIMULATORS, default=list(SIMULATORS))
parser.add_argument("--keep", type=Path, default=Path("build/fuzz_verilog"))
options = parser.parse_args()

seeds, counts = range(options.seed, options.seed + options.modules), Counter()
for start in seeds[:: options.batch]:
    modules = [generate(seed) for seed in range(start, min(start + options.batch, seeds.stop))]
    with tempfile.TemporaryDirectory() as folder:
        for one, differences in compare(modules, Path(folder), options.simulators, start):
            agreeing = [name for name, difference in differences.items() if difference is None]
            if len(agreeing) == len(differences):
                counts[f"agree with {' and '.join(agreeing)}"] += 1
                continue
            counts[
                f"agree with {agreeing[0]}, and the simulators differ" if agreeing else "fail"
            ] += 1
            options.keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(folder, f"{one.name}.sv"), options.keep)
            for name, difference in differences.items():
                if difference:
                    print(f"{one.name} ({one.kind}) differs from {name}: {difference}", flush=True)
counts["run by no simulator"] = len(seeds) - counts.total()
for outcome, count in sorted(counts.items()):
    print(f"# {count} {outcome}")
sys.exit(bool(counts["fail"]))
