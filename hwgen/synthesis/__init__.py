"""Measuring hardware with Yosys and nextpnr."""

from hwgen.synthesis.reports import Report, report

__all__ = ["Report", "report"]
