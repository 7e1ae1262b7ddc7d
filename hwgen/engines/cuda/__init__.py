"""The engine that runs a netlist on NVIDIA GPUs, a lane in each thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hwgen.engines.cuda.discovery import available, require_packages

if TYPE_CHECKING:
    from hwgen.engines.cuda.program import CudaProgram
else:

    def __getattr__(name: str) -> object:
        # On demand, so that `available` loads neither LLVM nor CUDA.
        if name != "CudaProgram":
            raise AttributeError(name)
        require_packages()
        from hwgen.engines.cuda.program import CudaProgram

        return CudaProgram


__all__ = ["CudaProgram", "available"]
