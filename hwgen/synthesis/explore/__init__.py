"""Trying a design's implementations, clocks and parameters, to find the best trade-offs."""
