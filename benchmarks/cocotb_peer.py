"""cocotb on Verilator at its fastest: optimised, with no assertions, and only the ports in view."""

from __future__ import annotations

import contextlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import cocotb
from cocotb_tools import config

from benchmarks import verilator
from hwgen.simulators.sources import TIMESCALE, Executable, Sources
from hwgen.tools import cache


def _build(sources: Sources) -> Executable:
    def make(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            work, top = Path(name), sources.top
            sources.write(work)
            arguments = ["--vpi", "--timescale", TIMESCALE, "-DSYNTHESIS", *sources.compiled]
            made = verilator.verilate(work, top, arguments)
            ports = re.findall(r"VL_(?:IN|OUT)\w*\(&(\w+)", (made / "Vtop.h").read_text())
            shutil.rmtree(made)
            public = [f'public_flat_rw -module "{top}" -var "{port}"\n' for port in ports]
            (work / "ports.vlt").write_text("".join(["`verilator_config\n", *public]))
            made = verilator.verilate(work, top, ["ports.vlt", *arguments])
            shutil.copy(config.share_dir / "lib" / "verilator" / "verilator.cpp", made / "main.cpp")
            more = [str(verilator.runtime(["verilated_vpi"])), f"-L{config.libs_dir}"]
            more += ["-lcocotbvpi_verilator", "-Wl,--allow-shlib-undefined"]
            verilator.link(made, folder / "peer", verilator.OPTIMISED, more)

    key = ["cocotb", cocotb.__version__, *verilator.OPTIMISED, *verilator.versions(), *sources.key]
    libraries = filter(None, [str(config.libs_dir), os.environ.get("LD_LIBRARY_PATH")])
    program = cache.entry("benchmark", key, make) / "peer"
    return Executable([program], {"LD_LIBRARY_PATH": ":".join(libraries)})


@contextlib.contextmanager
def fastest_cocotb() -> Iterator[None]:
    """Within this, `run_bench` uses such a build, and prints nothing."""
    with (
        patch("hwgen.simulators.verilator.build", _build),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        yield
