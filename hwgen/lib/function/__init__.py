"""A Python function of one number, as tables and polynomials."""

from hwgen.lib.function.unit import Function

__all__ = ["Function"]
