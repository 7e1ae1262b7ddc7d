"""Measuring hardware with Yosys and nextpnr, and making its bitstream."""

from hwgen.synthesis.bitstreams import Bitstream, bitstream
from hwgen.synthesis.reports import report, routed
from hwgen.synthesis.results import Report

__all__ = ["Bitstream", "Report", "bitstream", "report", "routed"]
