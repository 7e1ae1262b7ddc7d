"""Multiplying by constants with shifts and shared adders."""

from hwgen.lib.shift_add.hardware import shift_add

__all__ = ["shift_add"]
