"""Engines that run a flat netlist."""
