"""What is known of each kind of chip: its blocks and its delays."""

from hwgen.targets.delays import Curve, Delays, delays_of
from hwgen.targets.families import FAMILIES, Dsp, Family, family_of

__all__ = ["FAMILIES", "Curve", "Delays", "Dsp", "Family", "delays_of", "family_of"]
