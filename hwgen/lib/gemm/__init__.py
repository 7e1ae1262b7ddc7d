"""Streaming matrix multiplication."""

from hwgen.lib.gemm.unit import Gemm

__all__ = ["Gemm"]
